// TextVectorization as a layer of a model.

#include <algorithm>

#include "base/axes.h"
#include "base/fail.h"
#include "data/text/vectorizer.h"
#include "nn/factories.h"
#include "nn/layers/categorical/text_edits.h"
#include "nn/layers/categorical/vocabulary_layer.h"
#include "nn/layers/numbers.h"
#include "nn/structure.h"

namespace octavo {
namespace {

using detail::TextVectorizer;

/// Keras writes null where the options have "".
Config step_config(const std::string& step) { return step.empty() ? Config() : Config(step); }

void describe_split(Fields& field, std::string& step) {
  Config value = step_config(step);
  field("split", value);
  if (value.is_object())
    refuse("its split is a Python function, which cannot run here; put spaces between the tokens instead");
  step = value.is_null() ? "" : value.as_string();
}

void describe_size(Fields& field, const char* key, std::int64_t& size) {
  std::optional<std::int64_t> value = size == none ? std::nullopt : std::optional(size);
  field(key, value);
  if (value) require_category_count(key, *value);
  size = value.value_or(none);
}

/// One number stands for all the lengths up to it.
void describe_ngrams(Fields& field, std::vector<std::int64_t>& lengths) {
  constexpr std::int64_t longest = 1000;
  Config value = lengths.empty() ? Config() : Config(Config::List(lengths.begin(), lengths.end()));
  if (!lengths.empty() && lengths == index_range(1, std::ssize(lengths) + 1)) value = lengths.size();
  field("ngrams", value);
  if (value.is_number() && (value.as_int() < 1 || value.as_int() > longest))
    refuse("ngrams must be from 1 to {}, not {}", longest, value.as_int());
  lengths = value.is_number() ? index_range(1, value.as_int() + 1) : integers_in(value);
}

class TextVectorizationDefinition : public VocabularyLayer {
 public:
  explicit TextVectorizationDefinition(
      std::shared_ptr<TextVectorizer> state = std::make_shared<TextVectorizer>(TextVectorizationOptions()))
      : state_(std::move(state)) {}

  std::string class_name() const override { return "TextVectorization"; }
  void describe(Fields& field) override {
    TextVectorizationOptions options = state_->options;
    describe_size(field, "max_tokens", options.max_tokens);
    describe_standardize(field, options.standardize);
    describe_split(field, options.split);
    describe_ngrams(field, options.ngrams);
    field("output_mode", options.output_mode);
    describe_size(field, "output_sequence_length", options.output_sequence_length);
    field("pad_to_max_tokens", options.pad_to_max_tokens);
    field.only("encoding", "utf-8");
    if (field.is_reading()) state_ = std::make_shared<TextVectorizer>(options);
    describe_vocabulary(field);
  }

  SharedVocabulary& vocabulary() const override { return state_->vocabulary; }
  void check_input(DType dtype) const override {
    if (dtype != DType::string)
      refuse(R"(it takes strings, not {}; give the model's Input the dtype "string")", to_string(dtype));
  }
  ir::Type host_result_type(const std::vector<Shape>& inputs) const override {
    const bool gives_ids = state_->options.output_mode == "int";
    return {gives_ids ? int32 : float32, state_->output_shape(inputs[0], gives_ids ? none : depth())};
  }
  Tensor run_on_host(const std::vector<HostInput>& inputs) const override {
    Tensor result = (*state_)(edits_(inputs[0].values));
    if (result.size() > 0 || result.rank() != 2) return result;
    // Texts without a word get one step of padding, which later layers can take.
    return {std::vector<std::int32_t>(result.dim(0)), {result.dim(0), 1}};
  }
  Tensor finish(const Tensor& result) const override { return result; }

 private:
  void describe_standardize(Fields& field, std::string& step) {
    Config value = function_.is_null() ? step_config(step) : function_;
    field("standardize", value);
    if (!field.is_reading()) return;
    step = value.is_string() ? value.as_string() : "";
    if (value.is_null() || value.is_string()) return;
    if (value["octavo"].is_null())
      refuse(
          "its standardize is a Python function, whose code is not in the file; `python -m octavo trace` "
          "adds it");
    edits_ = TextEdits(value["octavo"]);
    function_ = value;
  }

  bool pads_to_max_tokens() const override { return state_->options.pad_to_max_tokens; }
  void count_tokens(const Tensor& batch, TokenCounter& counter) const override {
    state_->count_tokens(edits_(batch), counter);
  }

  std::shared_ptr<TextVectorizer> state_;
  Config function_;  // Keras's entry for a `standardize` of the user's own, which is written back as it came
  TextEdits edits_;
};

}  // namespace

Factories text_layer_classes() { return factories<TextVectorizationDefinition>(); }

TextVectorization::operator Layer() const {
  if (const std::shared_ptr<LayerDefinition> made = state_->layer.lock()) return Layer(made);
  Layer layer(TextVectorizationDefinition(state_), state_->options.name);
  state_->layer = layer.shared();
  return layer;
}

Symbol TextVectorization::operator()(const Symbol& texts) const {
  const Layer layer = *this;
  return layer(texts);
}

}  // namespace octavo
