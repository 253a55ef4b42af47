#include "data/text/vocabulary.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/fail.h"

namespace octavo {

std::vector<std::string> VocabularyOptions::special_tokens() const {
  std::vector<std::string> tokens(first_oov_id() + num_oov_indices, oov_token);
  if (first_oov_id() > 0) tokens[0] = *mask_token;
  return tokens;
}

Vocabulary::Vocabulary(const VocabularyOptions& options, std::span<const std::string> given,
                       std::vector<float> idf_weights)
    : tokens_(options.special_tokens()), idf_weights_(std::move(idf_weights)) {
  if (!options.is_weighted() && !idf_weights_.empty()) refuse(R"(idf_weights need the output_mode "tf_idf")");
  if (options.is_weighted() && idf_weights_.size() != given.size())
    refuse("there are {} tokens, but {} idf_weights", given.size(), idf_weights_.size());
  if (std::ranges::mismatch(tokens_, given).in1 == tokens_.end()) {
    given = given.subspan(tokens_.size());
  } else if (options.is_weighted()) {
    const double sum = std::accumulate(idf_weights_.begin(), idf_weights_.end(), 0.0);
    const auto mean = static_cast<float>(sum / static_cast<double>(given.size()));
    idf_weights_.insert(idf_weights_.begin(), tokens_.size(), mean);
  }
  ids_.reserve(given.size());
  for (const std::string& token : given) {
    if (token == options.mask_token) {
      refuse(R"(the padding token "{}" can only come first, before "{}", in "int" mode)", token,
             options.oov_token);
    }
    if (!ids_.emplace(token, tokens_.size()).second)
      refuse(R"(the vocabulary has "{}" more than once)", token);
    tokens_.push_back(token);
  }
  if (options.max_tokens != none && std::ssize(tokens_) > options.max_tokens) {
    refuse("the vocabulary has {} tokens with the special ones, but max_tokens is {}", tokens_.size(),
           options.max_tokens);
  }
}

std::shared_ptr<const Vocabulary> SharedVocabulary::current() const {
  const std::lock_guard lock(mutex_);
  return vocabulary_;
}

std::shared_ptr<const Vocabulary> SharedVocabulary::required() const {
  std::shared_ptr<const Vocabulary> vocabulary = current();
  if (!vocabulary)
    refuse("it has no vocabulary yet; call adapt or set_vocabulary, or let `octavo train` adapt it");
  return vocabulary;
}

std::vector<std::string> SharedVocabulary::tokens() const {
  const std::shared_ptr<const Vocabulary> vocabulary = current();
  return vocabulary ? vocabulary->tokens() : options_.special_tokens();
}

void SharedVocabulary::set(Vocabulary vocabulary) {
  auto made = std::make_shared<const Vocabulary>(std::move(vocabulary));
  const std::lock_guard lock(mutex_);
  vocabulary_ = std::move(made);
}

void TokenCounter::add(std::string_view token) {
  auto found = counts_.find(token);
  if (found == counts_.end()) found = counts_.emplace(token, Count{}).first;
  Count& count = found->second;
  ++count.uses;
  if (count.last_document != documents_) ++count.documents;
  count.last_document = documents_;
}

Vocabulary TokenCounter::most_used(const VocabularyOptions& options) const {
  using Entry = TokenMap<Count>::value_type;
  std::vector<const Entry*> entries;
  for (const Entry& entry : counts_) {
    if (entry.first != options.mask_token && entry.first != options.oov_token) entries.push_back(&entry);
  }
  if (entries.empty()) refuse("the data holds no tokens to learn");
  // Keras breaks ties by the tokens themselves, also descending.
  std::ranges::sort(entries, [&](const Entry* a, const Entry* b) {
    if (a->second.uses != b->second.uses) return a->second.uses > b->second.uses;
    return options.holds_integers ? std::stoll(a->first) > std::stoll(b->first) : a->first > b->first;
  });
  const std::int64_t room = options.max_tokens - std::ssize(options.special_tokens());
  if (options.max_tokens != none) entries.resize(std::clamp<std::int64_t>(room, 0, std::ssize(entries)));
  std::vector<std::string> tokens;
  std::vector<float> weights;
  for (const Entry* entry : entries) {
    tokens.push_back(entry->first);
    const double rarity = static_cast<double>(documents_) / static_cast<double>(1 + entry->second.documents);
    if (options.is_weighted()) weights.push_back(static_cast<float>(std::log1p(rarity)));
  }
  return {options, tokens, std::move(weights)};
}

}  // namespace octavo
