#include "preprocess/texts.h"

#include <limits>

#include "base/fail.h"
#include "base/unicode.h"
#include "io/input_stream.h"
#include "octavo/images.h"

namespace octavo {

TextVectorization vectorizer_for(const InputRecipe& recipe, std::int64_t max_tokens) {
  const bool bag = recipe.kind == "bag_of_words";
  TextVectorization words({.max_tokens = bag ? recipe.shape[0] : max_tokens,
                           .output_mode = bag ? "multi_hot" : "int",
                           .pad_to_max_tokens = bag});
  if (!recipe.vocabulary.empty()) words.set_vocabulary(recipe.vocabulary);
  return words;
}

Tensor text_of(const Tensor& field) {
  if (field.size() != 1) refuse_record("it has {} texts where one is needed", field.size());
  std::string_view text = field.as_string();
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  if (!is_utf8(text))
    refuse_record(
        "the text is not UTF-8; save it as UTF-8, or name the encoding that it has (such as --encoding "
        "cp1252)");
  return Tensor::from_string(text);
}

Tensor read_text_file(const Tensor& path, const std::string& encoding) {
  if (encoding.empty()) return read_file(path);
  InputStream text = InputStream::of_text(std::string(path.as_string()), encoding);
  return Tensor::from_string(text.peek(std::numeric_limits<std::int64_t>::max()));
}

}  // namespace octavo
