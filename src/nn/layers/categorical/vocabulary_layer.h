#pragma once

#include "data/text/vocabulary.h"
#include "nn/adaptable.h"
#include "nn/host/host_layer.h"
#include "nn/layers/categorical/encoding.h"

namespace octavo {

/// A lookup layer or a TextVectorization. Keras keeps a vocabulary that was given in the layer's config, and
/// one that was adapted in a text file beside it.
class VocabularyLayer : public HostLayer, public Adaptable {
 public:
  virtual SharedVocabulary& vocabulary() const = 0;
  /// The size of the last axis, where the output is not ids.
  std::int64_t depth() const;
  /// Refuses a vocabulary that would change the width of an output which later layers were built for.
  void require_fit(const Vocabulary& next) const;
  void set_vocabulary(Vocabulary next) const;
  /// In its constructor, so that it can be neither adapted nor replaced.
  bool was_given_vocabulary() const { return was_given_; }
  /// How many tokens the config says that there are, if it does.
  std::optional<std::int64_t> saved_size() const { return saved_size_; }

  bool needs_adapting() const override { return vocabulary().current() == nullptr; }
  std::unique_ptr<Adaptation> start_adapting() override;

 protected:
  virtual bool pads_to_max_tokens() const = 0;
  virtual void count_tokens(const Tensor& batch, TokenCounter& counter) const = 0;

  void describe_shared(Fields& field) override;
  /// When reading, the other options must have been applied.
  void describe_vocabulary(Fields& field);
  void set_given_vocabulary(const Config& tokens, const Config& idf_weights);
  void build(const std::vector<Shape>& inputs) override;

 private:
  bool is_written_in_config() const;

  CategoricalOptions shared_;
  std::optional<std::int64_t> saved_size_;
  std::optional<std::int64_t> built_depth_;
  bool was_given_ = false;
};

/// Null for any other layer.
inline VocabularyLayer* as_vocabulary_layer(const Layer& layer) {
  return dynamic_cast<VocabularyLayer*>(&layer.definition());
}

}  // namespace octavo
