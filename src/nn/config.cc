#include "octavo/config.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/fail.h"
#include "base/text.h"

namespace octavo {
namespace {

template <class T, class Variant>
const T& expect_kind(const Variant& value, const Config& config, std::string_view kind) {
  const T* found = std::get_if<T>(&value);
  if (found == nullptr) refuse("expected {}, not {}", kind, to_string(config));
  return *found;
}

/// As in Python, true is 1 and false is 0.
std::optional<double> number_in(const Config& config) {
  if (config.is_bool()) return config.as_bool() ? 1 : 0;
  return config.is_number() ? std::optional(config.as_double()) : std::nullopt;
}

}  // namespace

Config::Config(const Config& other) = default;
Config::Config(Config&& other) noexcept = default;
Config& Config::operator=(const Config& other) = default;
Config& Config::operator=(Config&& other) noexcept = default;
Config::~Config() = default;

bool Config::as_bool() const {
  // Keras saves an option as it was typed, and goes by its truth.
  return is_number() ? as_double() != 0 : expect_kind<bool>(value_, *this, "true or false");
}

std::int64_t Config::as_int() const { return expect_kind<std::int64_t>(value_, *this, "an integer"); }
const std::string& Config::as_string() const { return expect_kind<std::string>(value_, *this, "text"); }
const Config::Object& Config::as_object() const { return expect_kind<Object>(value_, *this, "an object"); }

double Config::as_double() const {
  return is_int() ? static_cast<double>(as_int()) : expect_kind<double>(value_, *this, "a number");
}

const Config::List& Config::as_list() const {
  if ((*this)["class_name"] == "__tuple__") return (*this)["config"]["value"].as_list();
  return expect_kind<List>(value_, *this, "a list");
}

const Config& Config::operator[](std::string_view key) const {
  static const Config null;
  if (!is_object()) return null;
  const auto found = std::ranges::find(as_object(), key, &Object::value_type::first);
  return found == as_object().end() ? null : found->second;
}

void Config::set(const std::string& key, Config value) {
  if (is_null()) value_ = Object{};
  as_object();
  auto& members = std::get<Object>(value_);
  const auto found = std::ranges::find(members, key, &Object::value_type::first);
  if (found == members.end()) {
    members.emplace_back(key, std::move(value));
  } else {
    found->second = std::move(value);
  }
}

bool Config::operator==(const Config& other) const {
  const std::optional<double> own = number_in(*this), theirs = number_in(other);
  if (!own || !theirs) return value_ == other.value_;
  return *own == *theirs || (std::isnan(*own) && std::isnan(*theirs));
}

std::string to_string(const Config& config) {
  constexpr std::size_t most_characters = 60;
  if (config.is_null()) return "null";
  if (config.is_bool()) return config.as_bool() ? "true" : "false";
  if (config.is_int()) return std::to_string(config.as_int());
  if (config.is_number()) return fmt::format("{:#}", config.as_double());
  if (config.is_string()) return "'" + config.as_string().substr(0, most_characters) + "'";
  if (config.is_object()) return config["class_name"].is_string() ? to_string(config["class_name"]) : "{...}";
  std::vector<std::string> items;
  for (const Config& item : config.as_list()) items.push_back(to_string(item));
  return "[" + join(items).substr(0, most_characters) + "]";
}

Config to_config(DType dtype) { return to_string(dtype); }

void from_config(const Config& config, DType& dtype) {
  static const std::map<std::string, DType> by_name{
      {"bool", boolean},    {"uint8", uint8},         {"int8", int32},      {"int16", int32},
      {"uint16", int32},    {"int32", int32},         {"int64", int32},     {"uint32", uint32},
      {"uint64", uint32},   {"bfloat16", bfloat16},   {"float16", float16}, {"float32", float32},
      {"float64", float32}, {"string", DType::string}};
  const auto found = by_name.find(config.as_string());
  if (found == by_name.end()) refuse("dtype {} is not supported", to_string(config));
  dtype = found->second;
}

Config to_config(const Shape& shape) {
  Config::List sizes;
  for (const std::int64_t size : shape) sizes.push_back(size == none ? Config() : Config(size));
  return sizes;
}

void from_config(const Config& config, Shape& shape) {
  shape.clear();
  for (const Config& size : config.as_list()) shape.push_back(size.is_null() ? none : size.as_int());
}

Config to_config(const std::vector<double>& values) { return Config::List(values.begin(), values.end()); }

void from_config(const Config& config, std::vector<double>& values) {
  values.clear();
  for (const Config& value : config.as_list()) values.push_back(value.as_double());
}

Config to_config(const OneOrMore<std::int64_t>& sizes) {
  if (sizes.items.empty()) return {};
  return sizes.items.size() == 1 ? Config(sizes.items[0])
                                 : Config(Config::List(sizes.items.begin(), sizes.items.end()));
}

void from_config(const Config& config, OneOrMore<std::int64_t>& sizes) {
  sizes.items.clear();
  if (config.is_int()) {
    sizes.items = {config.as_int()};
  } else if (!config.is_null()) {
    from_config(config, sizes.items);
  }
}

void Fields::read(const std::string& key, void* field, void (*convert)(const Config&, void*)) {
  known_.push_back(key);
  if (std::ranges::count(source_->as_object(), key, &Config::Object::value_type::first) == 0) return;
  try {
    convert((*source_)[key], field);
  } catch (const InvalidInput& error) {
    problems_.push_back(key + ": " + error.what());
  }
}

void Fields::only(const std::string& key, const Config& supported) {
  if (source_ == nullptr) return;
  known_.push_back(key);
  const Config& value = (*source_)[key];
  if (value == supported || value.is_null()) return;
  problems_.push_back(
      fmt::format("{} {} is not supported, only {}", key, to_string(value), to_string(supported)));
}

void Fields::ignore(const std::string& key) { known_.push_back(key); }

Config Configurable::get_config() {
  Fields fields;
  describe_shared(fields);
  describe(fields);
  return fields.written_;
}

void Configurable::set_config(const Config& config) {
  if (config.is_null()) return;
  Fields fields;
  fields.source_ = &config;
  describe_shared(fields);
  describe(fields);
  for (const auto& [key, value] : config.as_object()) {
    // Keras adds options over time, and a new one is off by default. A 0 may be an axis or a size.
    const bool is_off = value.is_null() || (value.is_bool() && !value.as_bool());
    if (is_off || std::ranges::count(fields.known_, key) > 0) continue;
    fields.problems_.push_back(fmt::format("{} {} is not supported", key, to_string(value)));
  }
  if (!fields.problems_.empty()) refuse("{}", join(fields.problems_, "; "));
}

}  // namespace octavo
