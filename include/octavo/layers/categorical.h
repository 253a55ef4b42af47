#pragma once

// Keras's layers for categories and words; text.h has TextVectorization. The lookup and hashing layers run on
// the host, as a batch is read.

#include <optional>
#include <string>
#include <vector>

#include "octavo/dataset.h"
#include "octavo/layer.h"

#pragma GCC visibility push(default)
namespace octavo {

template <class Token>
struct LookupOptions {
  std::int64_t max_tokens = none;  ///< the special tokens included
  std::int64_t num_oov_indices = 1;
  std::optional<Token> mask_token{};
  std::vector<Token> vocabulary{};  ///< without it, call `adapt`
  std::vector<double> idf_weights{};
  std::string output_mode = "int";  ///< also "one_hot", "multi_hot", "count" and "tf_idf"
  bool pad_to_max_tokens = false;
  std::string name{};
};

/// A layer that learns from data before training.
struct AdaptedLayer : Layer {
  using Layer::Layer;
  void adapt(const Tensor& rows) const;
  /// The same, from the first tensor of each batch.
  void adapt(const Dataset& batches) const;
};

struct StringLookup : AdaptedLayer {
  explicit StringLookup(const LookupOptions<std::string>& options = {});
};

/// Integers that need more than 32 bits are given as strings of decimal digits.
struct IntegerLookup : AdaptedLayer {
  explicit IntegerLookup(const LookupOptions<std::int64_t>& options = {});
};

/// Of a StringLookup, an IntegerLookup or a TextVectorization, with the special tokens first.
std::vector<std::string> get_vocabulary(const Layer& layer);

struct HashingOptions {
  Config mask_value{};  ///< a string or an integer, which gets bin 0 to itself
  OneOrMore<std::int64_t> salt{};
  std::string output_mode = "int";  ///< also "one_hot", "multi_hot" and "count"
  std::string name{};
};
struct Hashing : Layer {
  explicit Hashing(std::int64_t num_bins, const HashingOptions& options = {});
};

struct HashedCrossingOptions {
  std::string output_mode = "int";  ///< or "one_hot"
  std::string name{};
};
struct HashedCrossing : Layer {
  explicit HashedCrossing(std::int64_t num_bins, const HashedCrossingOptions& options = {});
};

struct CategoryEncodingOptions {
  std::string output_mode = "multi_hot";  ///< also "one_hot" and "count"
  std::string name{};
};
struct CategoryEncoding : Layer {
  explicit CategoryEncoding(std::int64_t num_tokens, const CategoryEncodingOptions& options = {});
};

struct DiscretizationOptions {
  std::optional<std::vector<double>> bin_boundaries{};
  std::optional<std::int64_t> num_bins{};  ///< in their place, for `adapt`
  std::string output_mode = "int";         ///< also "one_hot", "multi_hot" and "count"
  std::string name{};
};
struct Discretization : AdaptedLayer {
  explicit Discretization(const DiscretizationOptions& options);
};

}  // namespace octavo
#pragma GCC visibility pop
