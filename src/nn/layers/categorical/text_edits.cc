#include "nn/layers/categorical/text_edits.h"

#include <re2/re2.h>

#include "base/fail.h"
#include "base/text.h"
#include "tensor/host.h"

namespace octavo {
namespace {

using TextEdit = std::function<void(std::string&)>;

// A file must not be able to make texts grow without bounds.
constexpr std::size_t most_edits = 100, most_inserted_bytes = 100, most_growth = 16;

std::string inserted_text(const Config& given) {
  if (given.as_string().size() > most_inserted_bytes)
    refuse("an edit inserts more than the limit, {} bytes", most_inserted_bytes);
  return given.as_string();
}

TextEdit replacement(const Config& edit) {
  const auto pattern = std::make_shared<const RE2>(edit["pattern"].as_string(), RE2::Quiet);
  const std::string rewrite = inserted_text(edit["rewrite"]);
  std::string problem = pattern->error();
  if (!pattern->ok() || !pattern->CheckRewriteString(rewrite, &problem))
    refuse("the pattern {} cannot be used: {}", to_string(edit["pattern"]), problem);
  if (edit["global"].as_bool())
    return [=](std::string& text) { RE2::GlobalReplace(&text, *pattern, rewrite); };
  return [=](std::string& text) { RE2::Replace(&text, *pattern, rewrite); };
}

void strip_spaces(std::string& text) {
  constexpr const char* spaces = " \t\n\v\f\r";
  text.erase(text.find_last_not_of(spaces) + 1);
  text.erase(0, text.find_first_not_of(spaces));
}

TextEdit read_edit(const Config& edit) {
  const Config& kind = edit["kind"];
  if (kind == "lower") return [](std::string& text) { text = lowercase(text); };
  if (kind == "strip") return strip_spaces;
  if (kind == "replace") return replacement(edit);
  if (kind != "surround") refuse("the kind of edit {} is unknown", to_string(kind));
  return [before = inserted_text(edit["before"]), after = inserted_text(edit["after"])](std::string& text) {
    text = before + text + after;
  };
}

}  // namespace

TextEdits::TextEdits(const Config& recorded) {
  if (recorded["version"] != 1)
    refuse("its recorded function has format {}, which needs a newer Octavo", to_string(recorded["version"]));
  if (recorded["edits"].as_list().size() > most_edits)
    refuse("its recorded function has more edits than the limit, {}", most_edits);
  for (const Config& edit : recorded["edits"].as_list()) edits_.push_back(read_edit(edit));
}

Tensor TextEdits::operator()(const Tensor& texts) const {
  if (edits_.empty()) return texts;
  std::vector<std::string> edited(texts.strings().begin(), texts.strings().end());
  for (std::string& text : edited) {
    const std::size_t most_bytes = most_growth * (text.size() + most_inserted_bytes);
    for (const TextEdit& edit : edits_) {
      edit(text);
      if (text.size() > most_bytes)
        refuse("its standardize makes a text more than {} times as long", most_growth);
    }
  }
  return host_reshape(Tensor::from_strings(edited), texts.shape());
}

}  // namespace octavo
