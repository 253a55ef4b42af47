#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "octavo/text.h"

namespace octavo {

/// Standardizes and splits as Keras does: only ASCII has letter case, punctuation or whitespace.
class Tokenizer {
 public:
  /// One text's tokens, and room that is reused for the next.
  struct Tokens {
    std::vector<std::string_view> all;
    std::vector<std::string_view> words;
    std::string spaced;  // the words with one space between them, so that an n-gram is a part of it
  };

  explicit Tokenizer(const TextVectorizationOptions& options);

  /// A text that is split already comes in several pieces. The views last until `room` is used again.
  const std::vector<std::string_view>& split(std::span<const std::string_view> pieces, Tokens& room) const;

 private:
  enum class Unit : std::uint8_t { word, character, text };
  static constexpr std::int16_t dropped = -1, separator = -2;

  void split_words(std::span<const std::string_view> pieces, Tokens& room) const;
  void split_characters(std::string_view text, Tokens& room) const;

  std::array<std::int16_t, 256> standard_{};  // what each byte becomes
  Unit unit_ = Unit::word;
  std::vector<std::int64_t> ngrams_;
};

}  // namespace octavo
