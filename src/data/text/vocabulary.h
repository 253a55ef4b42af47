#pragma once

// The tokens of Keras's lookup layers and of TextVectorization. Integers are kept as their decimal text.

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "octavo/types.h"

namespace octavo {

struct TokenHash : std::hash<std::string_view> {
  using is_transparent = void;
};
/// Looked up by views, so that only a new token is copied.
template <class Value>
using TokenMap = std::unordered_map<std::string, Value, TokenHash, std::equal_to<>>;

struct VocabularyOptions {
  std::int64_t max_tokens = none;  // the special ones included
  std::optional<std::string> mask_token{};
  std::string oov_token = "[UNK]";
  std::int64_t num_oov_indices = 1;
  std::string output_mode = "int";
  bool holds_integers = false;

  bool is_weighted() const { return output_mode == "tf_idf"; }
  /// The mask token has an id only where ids are the output.
  std::int32_t first_oov_id() const { return mask_token && output_mode == "int" ? 1 : 0; }
  std::vector<std::string> special_tokens() const;
};

class Vocabulary {
 public:
  /// `given` may start with the special tokens. If it does not, they get the mean of the `idf_weights`.
  Vocabulary(const VocabularyOptions& options, std::span<const std::string> given,
             std::vector<float> idf_weights = {});

  /// The special ones first.
  const std::vector<std::string>& tokens() const { return tokens_; }
  const std::vector<float>& idf_weights() const { return idf_weights_; }
  /// Nothing for a special or unknown token.
  std::optional<std::int32_t> find(std::string_view token) const {
    const auto found = ids_.find(token);
    return found == ids_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  std::vector<std::string> tokens_;
  TokenMap<std::int32_t> ids_;
  std::vector<float> idf_weights_;
};

/// A layer's vocabulary. It is replaced whole, so a call in progress on another thread keeps its own.
class SharedVocabulary {
 public:
  explicit SharedVocabulary(VocabularyOptions options) : options_(std::move(options)) {}

  const VocabularyOptions& options() const { return options_; }
  /// Null until there is one.
  std::shared_ptr<const Vocabulary> current() const;
  /// Refuses where there is none.
  std::shared_ptr<const Vocabulary> required() const;
  /// Just the special ones, until there is a vocabulary.
  std::vector<std::string> tokens() const;
  void set(Vocabulary vocabulary);

 private:
  const VocabularyOptions options_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Vocabulary> vocabulary_;
};

/// Learns a vocabulary as Keras's `adapt` does.
class TokenCounter {
 public:
  void start_document() { ++documents_; }
  void add(std::string_view token);
  Vocabulary most_used(const VocabularyOptions& options) const;

 private:
  struct Count {
    std::int64_t uses = 0, documents = 0, last_document = 0;
  };

  TokenMap<Count> counts_;
  std::int64_t documents_ = 0;
};

}  // namespace octavo
