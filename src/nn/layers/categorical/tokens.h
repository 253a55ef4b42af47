#pragma once

// A host layer's input as tokens, and TensorFlow's hashes of them.

#include <array>
#include <charconv>
#include <optional>

#include "nn/host/host_layer.h"

namespace octavo {

/// From integers, from floats by dropping their fractions, or from decimal strings.
std::vector<std::int64_t> whole_numbers(const Tensor& values);
std::int64_t whole_number(std::string_view text);

/// Calls `use` with each text, or with each integer's decimal digits.
template <class Use>
void for_each_token(const HostInput& input, const Use& use) {
  if (input.is_text) {
    for (const std::string_view text : input.values.strings()) use(text);
    return;
  }
  std::array<char, 24> digits{};
  for (const std::int64_t number : whole_numbers(input.values))
    use(std::string_view(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr));
}

/// From a string or an integer in a layer's config.
std::string token_from(const Config& given);

/// FarmHash's Fingerprint64, or SipHash with a salt.
class TokenHasher {
 public:
  /// `salt` is null, one integer or two.
  explicit TokenHasher(const Config& salt = {});
  std::uint64_t operator()(std::string_view token) const;

 private:
  std::optional<std::array<std::uint64_t, 2>> key_;
};

}  // namespace octavo
