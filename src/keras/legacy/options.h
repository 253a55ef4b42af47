#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>

#include "octavo/config.h"

namespace octavo::legacy {

inline bool is_any_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

/// A JSON object that is being edited.
class Options {
 public:
  explicit Options(const Config& object = {})
      : members_(object.is_null() ? Config::Object{} : object.as_object()) {}

  const Config& operator[](std::string_view key) const { return members_[key]; }
  const Config& config() const { return members_; }
  bool has(std::string_view key) const { return !members_[key].is_null(); }

  void set(const std::string& key, Config value) { members_.set(key, std::move(value)); }
  void set_default(const std::string& key, Config value) {
    if (!has(key)) set(key, std::move(value));
  }
  void drop(std::initializer_list<std::string_view> keys) {
    Config::Object kept = members_.as_object();
    std::erase_if(kept, [&](const auto& member) { return is_any_of(member.first, keys); });
    members_ = std::move(kept);
  }
  /// Removes a member, and returns it or null.
  Config take(std::string_view key) {
    Config value = members_[key];
    drop({key});
    return value;
  }
  void rename(std::string_view from, const std::string& to) {
    if (Config value = take(from); !value.is_null()) set(to, std::move(value));
  }

 private:
  Config members_;
};

inline Config serialized(const std::string& class_name, const Config& config) {
  return Config::Object{{"class_name", class_name}, {"config", config}};
}

}  // namespace octavo::legacy
