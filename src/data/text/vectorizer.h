#pragma once

#include "data/text/tokenizer.h"
#include "data/text/vocabulary.h"

namespace octavo {
class LayerDefinition;
}  // namespace octavo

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
  std::weak_ptr<LayerDefinition> layer;  // that it has become, so that each use in a model is of the same one

 private:
  void require_shape(const Shape& texts) const;
  /// Calls `use` with the tokens of each row.
  void for_each_row(const Tensor& texts,
                    const std::function<void(std::span<const std::string_view>)>& use) const;
  // Both return a row for each of theirs.
  Tensor ids(const Tensor& texts, const Vocabulary& known) const;
  Tensor counts(const Tensor& texts, const Vocabulary& known) const;
};

}  // namespace octavo::detail
