// StringLookup and IntegerLookup.

#include "base/fail.h"
#include "nn/factories.h"
#include "nn/layers/categorical/tokens.h"
#include "nn/layers/categorical/vocabulary_layer.h"
#include "octavo/layers/categorical.h"
#include "octavo/ops.h"
#include "tensor/trace.h"

namespace octavo {
namespace {

template <class Token>
class LookupDefinition : public VocabularyLayer {
 public:
  static constexpr bool takes_texts = std::same_as<Token, std::string>;

  explicit LookupDefinition(const LookupOptions<Token>& options = {})
      : num_oov_indices_(options.num_oov_indices),
        mask_token_(to_config(options.mask_token)),
        output_mode_(options.output_mode),
        pad_to_max_tokens_(options.pad_to_max_tokens) {
    if (options.max_tokens != none) max_tokens_ = options.max_tokens;
    apply_options();
    if (options.vocabulary.empty()) return;
    set_given_vocabulary(Config::List(options.vocabulary.begin(), options.vocabulary.end()),
                         to_config(options.idf_weights));
  }

  std::string class_name() const override { return takes_texts ? "StringLookup" : "IntegerLookup"; }
  void describe(Fields& field) override {
    field("max_tokens", max_tokens_);
    field("num_oov_indices", num_oov_indices_);
    field("oov_token", oov_token_);
    field("mask_token", mask_token_);
    field("output_mode", output_mode_);
    field("pad_to_max_tokens", pad_to_max_tokens_);
    // Keras 3.4 has neither of these.
    if (field.is_reading() || oov_method_ != "floormod") field("oov_method", oov_method_);
    if (field.is_reading() || !salt_.is_null()) field("salt", salt_);
    field.only("encoding", "utf-8");
    field.only("vocabulary_dtype", "int64");
    if (field.is_reading()) apply_options();
    describe_vocabulary(field);
  }

  SharedVocabulary& vocabulary() const override { return *vocabulary_; }
  void check_input(DType dtype) const override {
    if (takes_texts != (dtype == DType::string))
      refuse("it takes {}, not {}", takes_texts ? "strings" : "integers", to_string(dtype));
  }
  ir::Type host_result_type(const std::vector<Shape>& inputs) const override { return {int32, inputs[0]}; }

  Tensor run_on_host(const std::vector<HostInput>& inputs) const override {
    const std::shared_ptr<const Vocabulary> known = vocabulary_->required();
    std::vector<std::int32_t> ids;
    ids.reserve(inputs[0].values.size());
    for_each_token({inputs[0].values, takes_texts}, [&](std::string_view token) {
      const std::optional<std::int32_t> id = known->find(token);
      ids.push_back(id ? *id : special_id(token));
    });
    return {std::move(ids), inputs[0].values.shape()};
  }

  Tensor finish(const Tensor& ids) const override {
    if (output_mode_ == "int") return ids;
    Tensor encoded = encode_categories(ids, output_mode_, depth());
    Trace* trace = Trace::current();
    if (output_mode_ != "tf_idf" || (trace != nullptr && trace->infers_shapes)) return encoded;
    const std::shared_ptr<const Vocabulary> known = vocabulary_->required();
    if (trace != nullptr) trace->assume([known, shared = vocabulary_] { return shared->current() == known; });
    std::vector<float> weights = known->idf_weights();
    weights.resize(depth());
    return encoded * Tensor(std::move(weights), {depth()});
  }

 private:
  void apply_options() {
    constexpr std::int64_t most_oov_indices = 1 << 20;
    require_output_mode(output_mode_, {"int", "one_hot", "multi_hot", "count", "tf_idf"});
    if (max_tokens_) require_category_count("max_tokens", *max_tokens_);
    if (pad_to_max_tokens_ && !max_tokens_) refuse("pad_to_max_tokens needs max_tokens");
    if (num_oov_indices_ < 0 || num_oov_indices_ > most_oov_indices)
      refuse("num_oov_indices must be from 0 to {}, not {}", most_oov_indices, num_oov_indices_);
    if (oov_method_ != "floormod" && oov_method_ != "farmhash")
      refuse("oov_method must be 'floormod' or 'farmhash', not '{}'", oov_method_);
    hash_ = TokenHasher(salt_);
    vocabulary_ = std::make_shared<SharedVocabulary>(VocabularyOptions{
        .max_tokens = max_tokens_.value_or(none),
        .mask_token = mask_token_.is_null() ? std::nullopt : std::optional(token_from(mask_token_)),
        .oov_token = oov_token_.is_null() ? "None" : token_from(oov_token_),  // as in Keras's files
        .num_oov_indices = num_oov_indices_,
        .output_mode = output_mode_,
        .holds_integers = !takes_texts});
  }

  std::int32_t special_id(std::string_view token) const {
    const VocabularyOptions& options = vocabulary_->options();
    if (token == options.mask_token) return options.first_oov_id() - 1;  // -1 where the mask has no id
    const std::int64_t count = num_oov_indices_;
    if (count == 0)
      refuse("'{}' is not in its vocabulary, and its num_oov_indices is 0", token.substr(0, 40));
    if (count == 1) return options.first_oov_id();
    const std::int64_t bucket = takes_texts || oov_method_ == "farmhash"
                                    ? static_cast<std::int64_t>(hash_(token) % count)
                                    : (whole_number(token) % count + count) % count;
    return options.first_oov_id() + static_cast<std::int32_t>(bucket);
  }

  bool pads_to_max_tokens() const override { return pad_to_max_tokens_; }
  void count_tokens(const Tensor& batch, TokenCounter& counter) const override {
    std::int64_t seen = 0;
    for_each_token({batch, takes_texts}, [&](std::string_view token) {
      if (seen++ % (batch.size() / batch.dim(0)) == 0) counter.start_document();
      counter.add(token);
    });
  }

  std::optional<std::int64_t> max_tokens_;
  std::int64_t num_oov_indices_;
  Config oov_token_ = takes_texts ? Config("[UNK]") : Config(-1), mask_token_, salt_;
  std::string output_mode_, oov_method_ = "floormod";
  bool pad_to_max_tokens_;
  TokenHasher hash_;
  std::shared_ptr<SharedVocabulary> vocabulary_;
};

}  // namespace

Factories lookup_layer_classes() {
  return factories<LookupDefinition<std::string>, LookupDefinition<std::int64_t>>();
}

StringLookup::StringLookup(const LookupOptions<std::string>& options)
    : AdaptedLayer(LookupDefinition<std::string>(options), options.name) {}
IntegerLookup::IntegerLookup(const LookupOptions<std::int64_t>& options)
    : AdaptedLayer(LookupDefinition<std::int64_t>(options), options.name) {}

}  // namespace octavo
