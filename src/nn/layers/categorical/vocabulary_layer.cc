#include "nn/layers/categorical/vocabulary_layer.h"

#include <algorithm>

#include "base/fail.h"
#include "nn/layers/categorical/tokens.h"
#include "nn/structure.h"
#include "octavo/layers/categorical.h"
#include "tensor/function_state.h"

namespace octavo {
namespace {

const Config::List& items_of(const Config& list_or_array) {
  return (is_constant_array(list_or_array) ? list_or_array["config"]["value"] : list_or_array).as_list();
}

/// Keras reads its vocabulary files with Python's `splitlines`.
bool breaks_a_line(std::string_view token) {
  return token.find_first_of("\n\r\v\f\x1c\x1d\x1e") != token.npos ||
         std::ranges::any_of(std::array{"\u0085", "\u2028", "\u2029"},
                             [&](const char* mark) { return token.find(mark) != token.npos; });
}

}  // namespace

std::int64_t VocabularyLayer::depth() const {
  if (pads_to_max_tokens()) return vocabulary().options().max_tokens;
  if (const auto known = vocabulary().current()) return std::ssize(known->tokens());
  if (!saved_size_) refuse("its width follows from its vocabulary; adapt it first, or set pad_to_max_tokens");
  return *saved_size_;
}

void VocabularyLayer::build(const std::vector<Shape>& /*inputs*/) {
  const bool follows_vocabulary = vocabulary().options().output_mode != "int" && !pads_to_max_tokens();
  if (follows_vocabulary && (saved_size_ || !needs_adapting())) built_depth_ = depth();
}

void VocabularyLayer::require_fit(const Vocabulary& next) const {
  if (!built_depth_ || *built_depth_ == std::ssize(next.tokens())) return;
  refuse(
      "the model was built for {} tokens, but the vocabulary has {}; adapt the layer before building the "
      "model, or set max_tokens and pad_to_max_tokens",
      *built_depth_, next.tokens().size());
}

void VocabularyLayer::set_vocabulary(Vocabulary next) const {
  require_fit(next);
  vocabulary().set(std::move(next));
  settings_changed();
}

std::unique_ptr<Adaptation> VocabularyLayer::start_adapting() {
  struct Counting : Adaptation {
    explicit Counting(VocabularyLayer& adapted) : layer(adapted) {}
    void add(const Tensor& batch) override { layer.count_tokens(batch, counter); }
    void finish() override { layer.set_vocabulary(counter.most_used(layer.vocabulary().options())); }
    VocabularyLayer& layer;
    TokenCounter counter;
  };
  if (was_given_) refuse("it was given its vocabulary, so it cannot be adapted");
  return std::make_unique<Counting>(*this);
}

void VocabularyLayer::describe_shared(Fields& field) {
  describe_name(field);
  shared_.describe(field);
}

bool VocabularyLayer::is_written_in_config() const {
  const auto known = vocabulary().current();
  if (!known || was_given_) return was_given_;
  // Keras cannot load these from a text file, whose empty last line it drops.
  return known->tokens().back().empty() || std::ranges::any_of(known->tokens(), breaks_a_line) ||
         (vocabulary().options().is_weighted() && pads_to_max_tokens());
}

void VocabularyLayer::describe_vocabulary(Fields& field) {
  Config tokens, idf_weights;
  std::optional<std::int64_t> size = saved_size_;
  const auto known = vocabulary().current();
  if (known) size = std::ssize(known->tokens());
  if (!field.is_reading() && is_written_in_config()) {
    Config::List list;
    for (const std::string& token : known->tokens())
      list.push_back(vocabulary().options().holds_integers ? Config(whole_number(token)) : Config(token));
    tokens = std::move(list);
    if (const std::vector<float>& weights = known->idf_weights(); !weights.empty())
      idf_weights = Config::List(weights.begin(), weights.end());
  }
  field("vocabulary", tokens);
  field("idf_weights", idf_weights);
  field("vocabulary_size", size);
  if (!field.is_reading()) return;
  if (size && *size != 0) require_category_count("vocabulary_size", *size);
  saved_size_ = size;
  // A string is the path of a file, whose tokens Keras has saved as it does adapted ones.
  if (!tokens.is_null() && !tokens.is_string()) set_given_vocabulary(tokens, idf_weights);
}

void VocabularyLayer::set_given_vocabulary(const Config& tokens, const Config& idf_weights) {
  std::vector<std::string> texts;
  for (const Config& token : items_of(tokens))
    texts.push_back(vocabulary().options().holds_integers ? std::to_string(token.as_int())
                                                          : token_from(token));
  std::vector<float> weights;
  if (!idf_weights.is_null()) {
    for (const Config& weight : items_of(idf_weights))
      weights.push_back(static_cast<float>(weight.as_double()));
  }
  if (texts.empty()) refuse("the vocabulary is empty");
  vocabulary().set({vocabulary().options(), texts, weights});
  was_given_ = true;
}

std::vector<std::string> get_vocabulary(const Layer& layer) {
  const VocabularyLayer* lookup = as_vocabulary_layer(layer);
  if (lookup == nullptr)
    refuse("layer '{}' is a {}, which has no vocabulary", layer.name(), layer.class_name());
  return lookup->vocabulary().tokens();
}

}  // namespace octavo
