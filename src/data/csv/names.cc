#include "data/csv/names.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

namespace octavo {
namespace {

/// Text that is not UTF-8 stays as it is.
std::string mapped(std::string_view text, int options) {
  utf8proc_uint8_t* result = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                                 &result, utf8proc_option_t(options));
  const std::unique_ptr<void, void (*)(void*)> owner(result, std::free);
  return size < 0 ? std::string(text) : std::string(reinterpret_cast<const char*>(result), size);
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\u00a0"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string column_key(std::string_view name) {
  return mapped(trimmed(name), UTF8PROC_CASEFOLD | UTF8PROC_COMPOSE);
}

std::string category_key(std::string_view value) {
  std::string key = mapped(trimmed(value), UTF8PROC_CASEFOLD | UTF8PROC_COMPOSE | UTF8PROC_COMPAT);
  if (key.ends_with('.') || key.ends_with(".0")) key.resize(key.rfind('.'));
  return key;
}

std::string composed(std::string_view text) { return mapped(text, UTF8PROC_COMPOSE); }

std::string shortened(std::string_view text) {
  constexpr std::size_t longest = 60;
  std::size_t size = std::min({text.size(), text.find('\n'), longest});
  while (size > 0 && size < text.size() && (text[size] & 0xc0) == 0x80) --size;  // inside a character
  return std::string(text.substr(0, size)) + (size < text.size() ? "..." : "");
}

std::string shown(std::string_view text) {
  std::string start = shortened(text);
  std::ranges::replace_if(
      start, [](unsigned char letter) { return letter < ' ' && letter != '\t'; }, '?');
  return '"' + start + '"';
}

}  // namespace octavo
