#include "nn/layers/categorical/encoding.h"

#include <algorithm>
#include <limits>

#include "base/fail.h"
#include "base/text.h"
#include "base/vectors.h"
#include "nn/factories.h"
#include "octavo/layers/categorical.h"
#include "octavo/ops.h"

namespace octavo {
namespace {

struct CategoryEncodingDefinition : LayerDefinition, CategoryEncodingOptions {
  explicit CategoryEncodingDefinition(std::int64_t count = 0, const CategoryEncodingOptions& options = {})
      : CategoryEncodingOptions(options), num_tokens(count) {}
  std::string class_name() const override { return "CategoryEncoding"; }
  void describe_shared(Fields& field) override {
    describe_name(field);
    shared.describe(field);
  }
  void describe(Fields& field) override {
    field("num_tokens", num_tokens);
    field("output_mode", output_mode);
  }
  bool autocasts() const override { return false; }  // bfloat16 would round ids that arrive as floats
  void build(const std::vector<Shape>&) override {
    require_category_count("num_tokens", num_tokens);
    require_output_mode(output_mode, {"one_hot", "multi_hot", "count"});
  }
  Tensors call(const Tensors& inputs, const CallOptions&) override {
    return {encode_categories(inputs[0], output_mode, num_tokens)};
  }

  std::int64_t num_tokens;
  CategoricalOptions shared;
};

}  // namespace

Tensor encode_categories(const Tensor& ids, const std::string& output_mode, std::int64_t depth) {
  if (output_mode == "int") return cast(ids, int32);
  const Tensor listed = ids.rank() == 0 ? reshape(ids, {1}) : ids;
  if (output_mode == "one_hot") {
    const bool is_column = listed.rank() > 1 && listed.dim(-1) == 1;
    return one_hot(is_column ? reshape(listed, subvector(listed.shape(), 0, listed.rank() - 1)) : listed,
                   depth);
  }
  const Tensor counts = sum(one_hot(listed, depth), {listed.rank() > 1 ? 1 : 0});
  return output_mode == "multi_hot" ? minimum(counts, 1.0) : counts;
}

void require_output_mode(const std::string& output_mode, std::initializer_list<const char*> allowed) {
  const std::vector<std::string> modes(allowed.begin(), allowed.end());
  if (std::ranges::count(modes, output_mode) == 0)
    refuse("output_mode must be one of {}, not '{}'", join(modes), output_mode);
}

void require_category_count(const char* option, std::int64_t count) {
  constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max();
  if (count < 1 || count > most) refuse("{} must be from 1 to {}, not {}", option, most, count);
}

void CategoricalOptions::describe(Fields& field) {
  field.ignore("trainable");
  if (field.is_reading() || !dtype.is_null()) field("dtype", dtype);
  if (dtype.is_object()) dtype = Config(dtype["config"]["name"]);
}

Factories category_encoding_layer_classes() { return factories<CategoryEncodingDefinition>(); }

CategoryEncoding::CategoryEncoding(std::int64_t num_tokens, const CategoryEncodingOptions& options)
    : Layer(CategoryEncodingDefinition(num_tokens, options), options.name) {}

}  // namespace octavo
