#include "nn/layers/categorical/tokens.h"

#include <farmhash.h>
#include <highwayhash/sip_hash.h>

#include <cmath>

#include "base/fail.h"
#include "nn/layers/numbers.h"

namespace octavo {

std::int64_t whole_number(std::string_view text) {
  std::int64_t number = 0;
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), last, number);
  // A table writes "3.0" where its column also has empty cells.
  const std::string_view rest(end, last);
  const bool is_whole = rest.empty() || (rest[0] == '.' && rest.find_first_not_of('0', 1) == rest.npos);
  if (error != std::errc() || !is_whole) refuse("'{}' is not a 64-bit integer", text.substr(0, 40));
  return number;
}

std::vector<std::int64_t> whole_numbers(const Tensor& values) {
  std::vector<std::int64_t> numbers;
  numbers.reserve(values.size());
  if (values.dtype() == DType::string) {
    for (const std::string_view text : values.strings()) numbers.push_back(whole_number(text));
  } else if (is_floating(values.dtype())) {
    for (const float value : values.to_vector()) {
      if (!(std::abs(value) < 0x1p63F)) refuse("{} is not a 64-bit integer", value);
      numbers.push_back(static_cast<std::int64_t>(value));
    }
  } else if (values.dtype() == uint32) {
    for (const std::uint32_t value : values.to_vector<std::uint32_t>()) numbers.push_back(value);
  } else {
    for (const std::int32_t value : values.to_vector<std::int32_t>()) numbers.push_back(value);
  }
  return numbers;
}

std::string token_from(const Config& given) {
  if (given["class_name"] == "__bytes__") return given["config"]["value"].as_string();
  return given.is_number() ? std::to_string(given.as_int()) : given.as_string();
}

TokenHasher::TokenHasher(const Config& salt) {
  const std::vector<std::int64_t> numbers = integers_in(salt);
  if (numbers.size() > 2) refuse("salt must be one integer or two, not {}", to_string(salt));
  if (!numbers.empty())
    key_ = {static_cast<std::uint64_t>(numbers.front()), static_cast<std::uint64_t>(numbers.back())};
}

std::uint64_t TokenHasher::operator()(std::string_view token) const {
  if (!key_) return util::Fingerprint64(token.data(), token.size());
  const highwayhash::SipHashState::Key key{(*key_)[0], (*key_)[1]};
  return highwayhash::SipHash(key, token.data(), token.size());
}

}  // namespace octavo
