#pragma once

#include "data/text/tokenizer.h"
#include "data/text/vocabulary.h"

namespace octavo::detail {

/// What TextVectorization does, both in a dataset and as a layer of a model.
struct TextVectorizer {
  explicit TextVectorizer(const TextVectorizationOptions& given);

  Tensor operator()(const Tensor& texts) const;
  /// Of the result. A length that follows from the texts is `none`.
  Shape output_shape(const Shape& texts, std::int64_t vocabulary_size) const;
  void count_tokens(const Tensor& texts, TokenCounter& counter) const;

  const TextVectorizationOptions options;
  const Tokenizer tokenizer;
  SharedVocabulary vocabulary;

 private:
  // Both return a row for each text.
  Tensor ids(std::span<const std::string_view> texts, const Vocabulary& known) const;
  Tensor counts(std::span<const std::string_view> texts, const Vocabulary& known) const;
};

}  // namespace octavo::detail
