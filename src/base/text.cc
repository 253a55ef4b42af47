#include "base/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cctype>

namespace octavo {
namespace {

bool is_upper(char letter) { return std::isupper(static_cast<unsigned char>(letter)) != 0; }
bool is_lower(char letter) { return std::islower(static_cast<unsigned char>(letter)) != 0; }

}  // namespace

std::string join(const std::vector<std::string>& items, std::string_view separator) {
  return fmt::format("{}", fmt::join(items, separator));
}

std::string join_first(const std::vector<std::string>& items) {
  constexpr std::size_t most = 20;
  if (items.size() <= most) return join(items);
  return fmt::format("{} and {} more", join({items.begin(), items.begin() + most}), items.size() - most);
}

std::string lowercase(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {  // std::tolower would follow the locale
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return result;
}

std::string snake_case(std::string_view class_name) {
  std::string result;
  for (std::size_t i = 0; i < class_name.size(); ++i) {
    const bool starts_word = i + 1 < class_name.size() && is_lower(class_name[i + 1]);
    if (i > 0 && is_upper(class_name[i]) && (starts_word || is_lower(class_name[i - 1]))) result += '_';
    result += class_name[i];
  }
  return lowercase(result);
}

std::string with_commas(std::int64_t number) { return fmt::format("{}", fmt::group_digits(number)); }

std::string readable_bytes(std::int64_t bytes) {
  constexpr std::array units{"B", "KB", "MB", "GB", "TB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < units.size(); ++unit) amount /= 1024;
  return fmt::format("{:.2f} {}", amount, units[unit]);
}

}  // namespace octavo
