#include "keras/json.h"

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/text.h"

namespace octavo {
namespace {

using Json = nlohmann::ordered_json;

/// The parser knows no such words, so they pass through it as strings that start with a NUL.
constexpr std::array<std::string_view, 3> python_words{"Infinity", "-Infinity", "NaN"};

std::string as_marked_string(std::string_view word) { return fmt::format("\"\\u0000{}\"", word); }

std::string with_python_words_marked(std::string_view text) {
  std::string marked;
  bool in_string = false;
  while (!text.empty()) {
    const auto word = std::ranges::find_if(python_words, [&](auto one) { return text.starts_with(one); });
    const bool is_word = !in_string && word != python_words.end();
    const std::string_view piece = is_word ? *word : text.substr(0, text[0] == '\\' ? 2 : 1);
    is_word ? marked += as_marked_string(piece) : marked += piece;
    in_string ^= piece == "\"";
    text.remove_prefix(piece.size());
  }
  return marked;
}

/// Builds a Config from the parser's events, so that the depth is known before anything recurses.
class ConfigBuilder final : public Json::json_sax_t {
 public:
  Config result;

  bool null() override { return add({}); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(std::int64_t value) override { return add(value); }
  bool number_unsigned(std::uint64_t value) override {
    return std::in_range<std::int64_t>(value) ? add(value) : add(static_cast<double>(value));
  }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override {
    const bool is_word = value.starts_with('\0') && std::ranges::count(python_words, value.substr(1)) > 0;
    return is_word ? add(std::strtod(value.c_str() + 1, nullptr)) : add(std::move(value));
  }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(Config::Object{}); }
  bool start_array(std::size_t /*size*/) override { return open(Config::List{}); }
  bool end_object() override { return close<Config::Object>(); }
  bool end_array() override { return close<Config::List>(); }
  bool key(std::string& name) override {
    std::get<Config::Object>(open_.back()).emplace_back(std::move(name), Config());
    return true;
  }
  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    refuse("not valid JSON at byte {}", position);
  }

 private:
  using Container = std::variant<Config::List, Config::Object>;

  bool add(Config value) {
    if (open_.empty()) {
      result = std::move(value);
    } else if (auto* list = std::get_if<Config::List>(&open_.back())) {
      list->push_back(std::move(value));
    } else {
      std::get<Config::Object>(open_.back()).back().second = std::move(value);
    }
    return true;
  }
  bool open(Container container) {
    if (open_.size() == most_json_depth) refuse("the JSON is nested more than {} deep", most_json_depth);
    open_.push_back(std::move(container));
    return true;
  }
  template <class Kind>
  bool close() {
    Config finished(std::move(std::get<Kind>(open_.back())));
    open_.pop_back();
    return add(std::move(finished));
  }

  std::vector<Container> open_;
};

Json as_json(const Config& config, bool marks_words) {
  if (config.is_bool()) return config.as_bool();
  if (config.is_int()) return config.as_int();
  if (config.is_number()) {
    const double number = config.as_double();
    if (std::isfinite(number) || !marks_words) return number;
    return '\0' + std::string(python_words[std::isnan(number) ? 2 : number < 0]);
  }
  if (config.is_string()) return config.as_string();
  Json json;
  if (config.is_list()) {
    json = Json::array();
    for (const Config& item : config.as_list()) json.push_back(as_json(item, marks_words));
  } else if (config.is_object()) {
    json = Json::object();
    for (const auto& [key, value] : config.as_object()) json[key] = as_json(value, marks_words);
  }
  return json;
}

std::string dumped(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace

void require_json_size(std::int64_t bytes) {
  if (bytes > most_json_bytes) {
    refuse("it has {} of JSON, and the limit is {}", readable_bytes(bytes), readable_bytes(most_json_bytes));
  }
}

Config parse_json(std::string_view text) {
  require_json_size(std::ssize(text));
  ConfigBuilder builder;
  Json::sax_parse(with_python_words_marked(text), &builder);
  return std::move(builder.result);
}

std::string to_json(const Config& config) { return dumped(as_json(config, false)); }

std::string to_python_json(const Config& config) {
  std::string text = dumped(as_json(config, true));
  for (const std::string_view word : python_words) {
    const std::string marked = as_marked_string(word);
    for (std::size_t at = text.find(marked); at != std::string::npos; at = text.find(marked, at))
      text.replace(at, marked.size(),
                   fmt::format("{:{}}", word, marked.size()));  // in place, so it stays quick
  }
  return text;
}

}  // namespace octavo
