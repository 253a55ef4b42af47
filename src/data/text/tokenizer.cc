#include "data/text/tokenizer.h"

#include <utf8proc.h>

#include <algorithm>
#include <numeric>

#include "base/fail.h"

namespace octavo {

Tokenizer::Tokenizer(const TextVectorizationOptions& options) : ngrams_(options.ngrams) {
  const bool both = options.standardize == "lower_and_strip_punctuation";
  const bool lowers = both || options.standardize == "lower";
  const bool strips = both || options.standardize == "strip_punctuation";
  if (!lowers && !strips && !options.standardize.empty()) {
    refuse(
        R"(standardize must be "lower_and_strip_punctuation", "lower", "strip_punctuation" or "", not "{}")",
        options.standardize);
  }
  if (options.split != "whitespace") unit_ = options.split.empty() ? Unit::text : Unit::character;
  if (unit_ == Unit::character && options.split != "character")
    refuse(R"(split must be "whitespace", "character" or "", not "{}")", options.split);
  for (const std::int64_t length : ngrams_) {
    if (length < 1) refuse("ngrams must be at least 1, not {}", length);
  }

  std::iota(standard_.begin(), standard_.end(), 0);
  if (lowers) std::iota(&standard_['A'], &standard_['Z' + 1], 'a');
  for (const char mark : std::string_view(strips ? R"(!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)" : ""))
    standard_[mark] = dropped;
  for (const char space : std::string_view(unit_ == Unit::word ? " \t\n\v\f\r" : ""))
    standard_[space] = separator;
}

const std::vector<std::string_view>& Tokenizer::split(std::span<const std::string_view> pieces,
                                                      Tokens& room) const {
  room.words.clear();
  if (unit_ == Unit::character) {
    split_characters(pieces[0], room);
  } else {
    split_words(pieces, room);
  }
  if (ngrams_.empty()) return room.words;
  room.all.clear();
  for (const std::int64_t length : ngrams_) {
    for (std::int64_t last = length - 1; last < std::ssize(room.words); ++last)
      room.all.emplace_back(room.words[last + 1 - length].begin(), room.words[last].end());
  }
  return room.all;
}

void Tokenizer::split_words(std::span<const std::string_view> pieces, Tokens& room) const {
  std::size_t bytes = 0;
  for (const std::string_view piece : pieces) bytes += piece.size() + 1;
  room.spaced.resize(bytes);
  char *word = room.spaced.data(), *to = word;
  const auto end_word = [&] {
    room.words.emplace_back(word, to);
    *to++ = ' ';
    word = to;
  };
  for (const std::string_view piece : pieces) {
    for (const unsigned char byte : piece) {
      const std::int16_t standard = standard_[byte];
      if (standard >= 0) {
        *to++ = static_cast<char>(standard);
      } else if (standard == separator && to > word) {
        end_word();
      }
    }
    if (to > word || unit_ == Unit::text) end_word();
  }
}

void Tokenizer::split_characters(std::string_view text, Tokens& room) const {
  room.spaced.resize(2 * text.size());
  char* to = room.spaced.data();
  while (!text.empty()) {
    const auto* const bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
    utf8proc_int32_t character = 0;
    const auto size = utf8proc_iterate(bytes, std::ssize(text), &character);
    if (size < 0) refuse_record("a text is not UTF-8, so it has no characters to split; save it as UTF-8");
    if (standard_[*bytes] != dropped) {
      std::copy_n(text.data(), size, to);
      *to = static_cast<char>(standard_[*bytes]);
      room.words.emplace_back(to, size);
      to += size;
      *to++ = ' ';
    }
    text.remove_prefix(size);
  }
}

}  // namespace octavo
