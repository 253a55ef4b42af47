#pragma once

// From text and labels to numbers, on the host.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "octavo/dataset.h"

namespace octavo::detail {
struct TextVectorizer;
}  // namespace octavo::detail

#pragma GCC visibility push(default)
namespace octavo {

class Layer;
class Symbol;

struct TextVectorizationOptions {
  std::int64_t max_tokens = none;  ///< the padding and unknown tokens included
  /// Also "lower", "strip_punctuation", or "" for neither.
  std::string standardize = "lower_and_strip_punctuation";
  std::string split = "whitespace";    ///< also "character", or "" for no splitting
  std::vector<std::int64_t> ngrams{};  ///< the lengths to give: Keras's `ngrams=2` is {1, 2}
  std::string output_mode = "int";     ///< also "multi_hot", "count" and "tf_idf"
  std::int64_t output_sequence_length = none;
  bool pad_to_max_tokens = false;
  std::string name{};  ///< as a layer
};

/// Keras's layer of that name, for a model whose input is strings or for a dataset's `map`. Any number of
/// threads may call it. Copies share the vocabulary.
class TextVectorization {
 public:
  explicit TextVectorization(const TextVectorizationOptions& options = {});

  /// Learns the vocabulary from the strings that each element starts with.
  void adapt(const Dataset& texts) const;
  void adapt(const std::vector<std::string>& texts) const;
  std::vector<std::string> get_vocabulary() const;
  std::int64_t vocabulary_size() const;
  /// With or without the special tokens in front. "tf_idf" needs the weights.
  void set_vocabulary(const std::vector<std::string>& tokens,
                      const std::vector<float>& idf_weights = {}) const;

  /// A string scalar gives one row, and a batch of strings gives a row each.
  Tensor operator()(const Tensor& texts) const;
  /// Wires it into a functional model.
  Symbol operator()(const Symbol& texts) const;
  /// For a Sequential. The layer shares the vocabulary too.
  operator Layer() const;

 private:
  std::shared_ptr<detail::TextVectorizer> state_;
};

struct PadSequencesOptions {
  std::int64_t maxlen = none;  ///< by default, the longest
  std::string padding = "pre";
  std::string truncating = "pre";
  double value = 0;
};

/// Sequences of one dtype, along their first axes, as the rows of one tensor.
Tensor pad_sequences(const Tensors& sequences, const PadSequencesOptions& options = {});

/// One-hot float32 rows. By default there are as many classes as the largest label needs.
Tensor to_categorical(const Tensor& labels, std::int64_t num_classes = none);

}  // namespace octavo
#pragma GCC visibility pop
