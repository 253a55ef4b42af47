#pragma once

// Python's lists, tuples, dicts and arrays, as Keras writes them.

#include <functional>
#include <map>

#include "octavo/config.h"

namespace octavo {

inline bool is_sequence(const Config& config) {
  return config.is_list() || config["class_name"] == "__tuple__";
}

/// As opposed to a serialized object.
inline bool is_dict(const Config& config) { return config.is_object() && config["class_name"].is_null(); }

/// Keras takes a dict's items in the order of their keys.
std::map<std::string, const Config*> sorted_items(const Config& dict);

/// One item by itself, several as a list, or a dict if they have keys.
Config structured(const Config::List& items, const std::vector<std::string>& keys = {});

/// What nested lists, tuples and dicts hold, in Keras's order.
std::vector<const Config*> leaves_of(const Config& structure);
/// The same structure with each leaf replaced, which happens in that order. Tuples become lists: Keras 3.15
/// reads nothing else.
Config with_leaves(const Config& structure, const std::function<Config(const Config&)>& replace);

/// A NumPy array or a backend's tensor.
bool is_constant_array(const Config& config);
/// From one of those, a number, or nested lists of numbers.
Tensor constant_from(const Config& config);
/// As a backend's tensor.
Config constant_config(const Tensor& constant);

}  // namespace octavo
