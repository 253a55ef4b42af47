#include <algorithm>

#include "base/fail.h"
#include "nn/factories.h"
#include "nn/layers/categorical/encoding.h"
#include "nn/layers/categorical/tokens.h"
#include "octavo/layers/categorical.h"

namespace octavo {
namespace {

struct BinningLayer : HostLayer {
  BinningLayer(std::int64_t bins, std::string mode) : num_bins(bins), output_mode(std::move(mode)) {}
  void describe_shared(Fields& field) override {
    describe_name(field);
    shared.describe(field);
    field("num_bins", num_bins);
    field("output_mode", output_mode);
  }
  ir::Type host_result_type(const std::vector<Shape>& inputs) const override { return {int32, inputs[0]}; }
  Tensor finish(const Tensor& bins) const override { return encode_categories(bins, output_mode, num_bins); }

  std::int64_t num_bins;
  std::string output_mode;
  CategoricalOptions shared;
};

struct HashingDefinition : BinningLayer {
  explicit HashingDefinition(std::int64_t bins = 0, const HashingOptions& options = {})
      : BinningLayer(bins, options.output_mode),
        mask_value(options.mask_value),
        salt(to_config(options.salt)) {}
  std::string class_name() const override { return "Hashing"; }
  void describe(Fields& field) override {
    field("salt", salt);
    field("mask_value", mask_value);
  }
  void check_input(DType dtype) const override {
    if (dtype == boolean) refuse("it takes strings or numbers, not bool");
  }
  void build(const std::vector<Shape>&) override {
    require_category_count("num_bins", num_bins);
    require_output_mode(output_mode, {"int", "one_hot", "multi_hot", "count"});
    hash = TokenHasher(salt);
    if (!mask_value.is_null() && num_bins > 1) mask = token_from(mask_value);
  }

  Tensor run_on_host(const std::vector<HostInput>& inputs) const override {
    const std::uint64_t first = mask ? 1 : 0, count = num_bins - first;
    std::vector<std::int32_t> bins;
    bins.reserve(inputs[0].values.size());
    for_each_token(inputs[0], [&](std::string_view token) {
      bins.push_back(token == mask ? 0 : static_cast<std::int32_t>(first + hash(token) % count));
    });
    return {std::move(bins), inputs[0].values.shape()};
  }

  Config mask_value, salt;
  TokenHasher hash;
  std::optional<std::string> mask;
};

/// TensorFlow's FingerprintCat64.
std::uint64_t joined_hash(std::uint64_t first, std::uint64_t second) {
  constexpr std::uint64_t multiplier = 0xc6a4a7935bd1e995;
  const auto mixed = [](std::uint64_t bits) { return bits ^ (bits >> 47); };
  const std::uint64_t both = (first ^ multiplier ^ (mixed(second * multiplier) * multiplier)) * multiplier;
  return mixed(mixed(both) * multiplier);
}

struct HashedCrossingDefinition : BinningLayer {
  explicit HashedCrossingDefinition(std::int64_t bins = 0, const HashedCrossingOptions& options = {})
      : BinningLayer(bins, options.output_mode) {}
  std::string class_name() const override { return "HashedCrossing"; }
  std::int64_t input_count() const override { return none; }
  void check_input(DType dtype) const override {
    if (is_floating(dtype)) refuse("it takes strings or integers, not {}", to_string(dtype));
  }
  void build(const std::vector<Shape>& inputs) override {
    require_category_count("num_bins", num_bins);
    require_output_mode(output_mode, {"int", "one_hot"});
    if (inputs.size() < 2) refuse("it takes at least two inputs");
  }

  ir::Type host_result_type(const std::vector<Shape>& inputs) const override {
    const Shape& shape = inputs[0];
    const bool is_column = shape.size() < 2 || (shape.size() == 2 && shape[1] == 1);
    if (!is_column || std::ranges::count(inputs, shape) < std::ssize(inputs))
      refuse("its inputs must all have the shape (batch,), or all (batch, 1)");
    return {int32, shape};
  }

  Tensor run_on_host(const std::vector<HostInput>& inputs) const override {
    constexpr std::uint64_t tensorflow_seed = 0xDECAFCAFFE;
    std::vector<Shape> shapes;
    for (const HostInput& input : inputs) shapes.push_back(input.values.shape());
    const Shape shape = host_result_type(shapes).shape;
    std::vector<std::uint64_t> hashes(element_count(shape), tensorflow_seed);
    const TokenHasher fingerprint;
    for (const HostInput& input : inputs) {
      auto hash = hashes.begin();
      const auto join = [&](std::uint64_t feature) {
        *hash = joined_hash(*hash, feature);
        ++hash;
      };
      if (input.is_text) {
        for (const std::string_view text : input.values.strings()) join(fingerprint(text));
      } else {
        for (const std::int64_t number : whole_numbers(input.values)) join(number);
      }
    }
    std::vector<std::int32_t> bins;
    for (const std::uint64_t hash : hashes) bins.push_back(static_cast<std::int32_t>(hash % num_bins));
    return {std::move(bins), shape};
  }
};

}  // namespace

Factories hashing_layer_classes() { return factories<HashingDefinition, HashedCrossingDefinition>(); }

Hashing::Hashing(std::int64_t num_bins, const HashingOptions& options)
    : Layer(HashingDefinition(num_bins, options), options.name) {}
HashedCrossing::HashedCrossing(std::int64_t num_bins, const HashedCrossingOptions& options)
    : Layer(HashedCrossingDefinition(num_bins, options), options.name) {}

}  // namespace octavo
