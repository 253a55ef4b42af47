#include <algorithm>

#include "base/fail.h"
#include "data/text/vectorizer.h"
#include "octavo/text.h"
#include "tensor/host.h"

namespace octavo {
namespace {

std::int64_t row_count_of(const Tensor& texts) { return texts.rank() == 0 ? 1 : texts.dim(0); }

void check(const TextVectorizationOptions& options) {
  const std::string& mode = options.output_mode;
  if (mode != "int" && mode != "multi_hot" && mode != "count" && mode != "tf_idf")
    refuse(R"(output_mode must be "int", "multi_hot", "count" or "tf_idf", not "{}")", mode);
  if (options.max_tokens != none && options.max_tokens < 2)
    refuse("max_tokens must be at least 2, not {}", options.max_tokens);
  if (options.pad_to_max_tokens && options.max_tokens == none) refuse("pad_to_max_tokens needs max_tokens");
  if (options.output_sequence_length == none) return;
  if (mode != "int") refuse(R"(output_sequence_length needs the output_mode "int", not "{}")", mode);
  if (options.output_sequence_length < 1)
    refuse("output_sequence_length must be at least 1, not {}", options.output_sequence_length);
}

}  // namespace

using detail::TextVectorizer;

TextVectorizer::TextVectorizer(const TextVectorizationOptions& given)
    : options(given),
      tokenizer(given),
      vocabulary({.max_tokens = given.max_tokens, .mask_token = "", .output_mode = given.output_mode}) {
  check(options);
}

void TextVectorizer::require_shape(const Shape& texts) const {
  if (texts.size() < 2 || (texts.size() == 2 && (texts[1] == 1 || options.split.empty()))) return;
  refuse("TextVectorization takes one string, or a batch of shape (n,) or (n, 1), not {}", to_string(texts));
}

void TextVectorizer::for_each_row(const Tensor& texts,
                                  const std::function<void(std::span<const std::string_view>)>& use) const {
  if (texts.dtype() != DType::string)
    refuse("TextVectorization takes strings, not {}", to_string(texts.dtype()));
  require_shape(texts.shape());
  const std::int64_t width = texts.rank() == 2 ? texts.dim(1) : 1;
  Tokenizer::Tokens room;
  for (std::int64_t row = 0; row < row_count_of(texts); ++row)
    use(tokenizer.split(texts.strings().subspan(row * width, width), room));
}

Shape TextVectorizer::output_shape(const Shape& texts, std::int64_t vocabulary_size) const {
  require_shape(texts);
  std::int64_t width = options.output_sequence_length;
  if (options.output_mode != "int") width = options.pad_to_max_tokens ? options.max_tokens : vocabulary_size;
  if (width == none && options.split.empty() && options.ngrams.empty()) return texts;  // one id each
  return texts.empty() ? Shape{width} : Shape{texts[0], width};
}

Tensor TextVectorizer::operator()(const Tensor& texts) const {
  const std::shared_ptr<const Vocabulary> known = vocabulary.required();
  const Tensor rows = options.output_mode == "int" ? ids(texts, *known) : counts(texts, *known);
  Shape shape = output_shape(texts.shape(), std::ssize(known->tokens()));
  std::ranges::replace(shape, none, rows.dim(1));
  return host_reshape(rows, shape);
}

void TextVectorizer::count_tokens(const Tensor& texts, TokenCounter& counter) const {
  for_each_row(texts, [&](std::span<const std::string_view> tokens) {
    counter.start_document();
    for (const std::string_view token : tokens) counter.add(token);
  });
}

Tensor TextVectorizer::ids(const Tensor& texts, const Vocabulary& known) const {
  constexpr std::int32_t padding = 0, unknown = 1;
  std::vector<std::int32_t> found;
  std::vector<std::int64_t> lengths;
  std::int64_t width = std::max<std::int64_t>(options.output_sequence_length, 0);
  for_each_row(texts, [&](std::span<const std::string_view> tokens) {
    if (options.output_sequence_length == none) width = std::max(width, std::ssize(tokens));
    lengths.push_back(std::min(width, std::ssize(tokens)));
    for (std::int64_t i = 0; i < lengths.back(); ++i)
      found.push_back(tokens[i].empty() ? padding : known.find(tokens[i]).value_or(unknown));
  });
  return make_host_tensor(int32, {row_count_of(texts), width}, [&](std::byte* bytes) {
    auto* to = reinterpret_cast<std::int32_t*>(bytes);
    const std::int32_t* from = found.data();
    for (const std::int64_t length : lengths) {
      to = std::fill_n(std::copy_n(from, length, to), width - length, padding);
      from += length;
    }
  });
}

Tensor TextVectorizer::counts(const Tensor& texts, const Vocabulary& known) const {
  constexpr std::int32_t unknown = 0;
  const Shape shape = output_shape({row_count_of(texts)}, std::ssize(known.tokens()));
  const bool only_marks = options.output_mode == "multi_hot";
  return make_host_tensor(float32, shape, [&](std::byte* bytes) {
    auto* row = reinterpret_cast<float*>(bytes);
    for_each_row(texts, [&](std::span<const std::string_view> tokens) {
      std::fill_n(row, shape[1], 0.0F);
      for (const std::string_view token : tokens) {
        if (token.empty()) continue;
        float& count = row[known.find(token).value_or(unknown)];
        count = only_marks ? 1 : count + 1;
      }
      std::transform(known.idf_weights().begin(), known.idf_weights().end(), row, row, std::multiplies());
      row += shape[1];
    });
  });
}

TextVectorization::TextVectorization(const TextVectorizationOptions& options)
    : state_(concerning("TextVectorization", [&] { return std::make_shared<TextVectorizer>(options); })) {}

void TextVectorization::adapt(const Dataset& texts) const {
  if (texts.cardinality() == Dataset::infinite)
    refuse("TextVectorization cannot adapt to a dataset without an end; use take() on it");
  TokenCounter counter;
  for (DatasetIterator elements = texts.iterator(); const std::optional<Tensors> element = elements.next();)
    state_->count_tokens(element->at(0), counter);
  SharedVocabulary& vocabulary = state_->vocabulary;
  concerning("TextVectorization", [&] { vocabulary.set(counter.most_used(vocabulary.options())); });
}

void TextVectorization::adapt(const std::vector<std::string>& texts) const {
  adapt(Dataset::from_tensors(Tensor::from_strings(texts)));
}

std::vector<std::string> TextVectorization::get_vocabulary() const { return state_->vocabulary.tokens(); }

std::int64_t TextVectorization::vocabulary_size() const { return std::ssize(get_vocabulary()); }

void TextVectorization::set_vocabulary(const std::vector<std::string>& tokens,
                                       const std::vector<float>& idf_weights) const {
  concerning("TextVectorization", [&] {
    if (tokens.empty()) refuse("the vocabulary is empty");
    state_->vocabulary.set({state_->vocabulary.options(), tokens, idf_weights});
  });
}

Tensor TextVectorization::operator()(const Tensor& texts) const {
  if (!state_->vocabulary.current())
    refuse("TextVectorization has no vocabulary yet; call adapt or set_vocabulary");
  return (*state_)(texts);
}

}  // namespace octavo
