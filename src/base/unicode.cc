#include "base/unicode.h"

#include <utf8proc.h>

namespace octavo {
namespace {

/// Takes one character off the front. Gives a negative number for a byte that starts none.
utf8proc_int32_t take_character(std::string_view& text) {
  utf8proc_int32_t character = static_cast<unsigned char>(text[0]);
  const auto size = character < 0x80
                        ? 1
                        : utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                           std::ssize(text), &character);
  text.remove_prefix(size > 0 ? size : 1);
  return character;
}

}  // namespace

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    if (take_character(text) < 0) return false;
  }
  return true;
}

std::u32string code_points(std::string_view text) {
  std::u32string characters;
  while (!text.empty()) {
    const utf8proc_int32_t character = take_character(text);
    characters.push_back(character < 0 ? U'\ufffd' : character);
  }
  return characters;
}

}  // namespace octavo
