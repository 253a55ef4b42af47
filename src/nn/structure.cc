#include "nn/structure.h"

#include <cmath>
#include <limits>

#include "base/fail.h"
#include "octavo/ops.h"
#include "tensor/trace.h"

namespace octavo {
namespace {

void collect_numbers(const Config& value, std::span<const std::int64_t> shape, std::vector<double>& numbers,
                     bool& has_fractions) {
  if (shape.empty()) {
    has_fractions = has_fractions || !(value.is_int() || value.is_bool());
    numbers.push_back(value.is_bool() ? value.as_bool() : value.as_double());
    return;
  }
  if (std::ssize(value.as_list()) != shape[0]) refuse("a constant's rows differ in length");
  for (const Config& item : value.as_list()) collect_numbers(item, shape.subspan(1), numbers, has_fractions);
}

template <class Number>
Config nested_lists(std::span<const std::int64_t> shape, const Number*& next, bool as_bool) {
  if (shape.empty()) return as_bool ? Config(*next++ != 0) : Config(*next++);
  Config::List items;
  for (std::int64_t i = 0; i < shape[0]; ++i) items.push_back(nested_lists(shape.subspan(1), next, as_bool));
  return items;
}

}  // namespace

std::map<std::string, const Config*> sorted_items(const Config& dict) {
  std::map<std::string, const Config*> items;
  for (const auto& [key, value] : dict.as_object()) items[key] = &value;
  return items;
}

Config structured(const Config::List& items, const std::vector<std::string>& keys) {
  if (keys.empty()) return items.size() == 1 ? items[0] : Config(items);
  Config::Object dict;
  for (std::size_t i = 0; i < items.size(); ++i) dict.emplace_back(keys[i], items[i]);
  return dict;
}

Config with_leaves(const Config& structure, const std::function<Config(const Config&)>& replace) {
  if (is_dict(structure)) {
    Config::Object items;
    for (const auto& [key, item] : sorted_items(structure))
      items.emplace_back(key, with_leaves(*item, replace));
    return items;
  }
  if (!is_sequence(structure)) return replace(structure);
  Config::List items;
  for (const Config& item : structure.as_list()) items.push_back(with_leaves(item, replace));
  return items;
}

std::vector<const Config*> leaves_of(const Config& structure) {
  std::vector<const Config*> leaves;
  with_leaves(structure, [&](const Config& leaf) { return leaves.push_back(&leaf), Config(); });
  return leaves;
}

bool is_constant_array(const Config& config) {
  return config["class_name"] == "__numpy__" || config["class_name"] == "__tensor__";
}

Tensor constant_from(const Config& config) {
  if (config.is_bool()) return config.as_bool();
  if (config.is_int()) return config.as_int();
  if (config.is_number()) return config.as_double();
  const bool typed = is_constant_array(config);
  const Config& value = typed ? config["config"]["value"] : config;
  Shape shape;
  for (const Config* first = &value; is_sequence(*first); first = first->as_list().data()) {
    if (shape.push_back(std::ssize(first->as_list())); shape.back() == 0) break;
  }
  std::vector<double> numbers;
  bool has_fractions = false;
  collect_numbers(value, shape, numbers, has_fractions);
  DType dtype = has_fractions ? float32 : int32;
  if (typed) from_config(config["config"]["dtype"], dtype);
  const OnHost untraced;
  if (is_floating(dtype))
    return cast(Tensor(std::vector<float>(numbers.begin(), numbers.end()), shape), dtype);
  std::vector<std::int32_t> integers;
  for (const double number : numbers) {
    if (!(std::abs(number) <= std::numeric_limits<std::int32_t>::max()))
      refuse("the constant {} does not fit in int32", number);
    integers.push_back(static_cast<std::int32_t>(number));
  }
  return cast(Tensor(std::move(integers), shape), dtype);
}

Config constant_config(const Tensor& constant) {
  const auto lists = [&](const auto& numbers) {
    const auto* next = numbers.data();
    return nested_lists(constant.shape(), next, constant.dtype() == boolean);
  };
  const Config value =
      is_floating(constant.dtype()) ? lists(constant.to_vector()) : lists(constant.to_vector<std::int32_t>());
  return Config::Object{{"class_name", "__tensor__"},
                        {"config", Config::Object{{"value", value}, {"dtype", to_config(constant.dtype())}}}};
}

}  // namespace octavo
