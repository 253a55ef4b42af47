#include "keras/vocabularies.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "nn/layers/categorical/tokens.h"
#include "nn/network.h"

namespace octavo {
namespace {

struct PlacedLayer {
  std::string folder;
  Layer layer;

  VocabularyLayer& lookup() const { return *as_vocabulary_layer(layer); }
  /// Keras's TextVectorization saves everything twice, for itself and for the lookup layer inside it.
  std::vector<std::string> all_folders() const {
    if (layer.class_name() != "TextVectorization") return {folder};
    return {folder, folder + "_lookup_layer/"};
  }
};

void find_vocabulary_layers(const Layer& layer, const std::string& folder, std::set<const void*>& seen,
                            std::vector<PlacedLayer>& found) {
  if (!seen.insert(&layer.definition()).second) return;
  if (as_vocabulary_layer(layer) != nullptr) found.push_back({folder, layer});
  for (const auto& [name, inner] : LayerInternals::nested_layers(layer))
    find_vocabulary_layers(inner, folder + name + "/", seen, found);
}

/// A traced model has its vocabularies in its recording.
std::vector<PlacedLayer> vocabulary_layers(const Model& model) {
  std::set<const void*> seen;
  std::vector<PlacedLayer> found;
  if (!is_traced(model)) find_vocabulary_layers(model, "", seen, found);
  return found;
}

std::string vocabulary_member(const std::string& folder) { return "assets/" + folder + "vocabulary.txt"; }
std::string idf_weights_path(const std::string& folder) { return folder + "vars/idf_weights"; }

/// Unlike Keras, it takes only a line feed for the end of a line, since tokens may hold the other breaks.
std::vector<std::string> tokens_in(std::string_view text, bool holds_integers) {
  std::vector<std::string> tokens;
  for (std::size_t first = 0; first <= text.size();) {
    const std::size_t end = std::min(text.find('\n', first), text.size());
    std::string_view line = text.substr(first, end - first);
    if (line.ends_with('\r') && end < text.size()) line.remove_suffix(1);  // written on Windows
    tokens.push_back(holds_integers && !line.empty() ? std::to_string(whole_number(line))
                                                     : std::string(line));
    first = end + 1;
  }
  return tokens;
}

/// A line feed that is a token by itself, as among characters, has made two empty lines.
void mend_line_feeds(std::vector<std::string>& lines, std::int64_t size) {
  const auto are_empty = [](const std::string& a, const std::string& b) { return a.empty() && b.empty(); };
  const auto pair = std::adjacent_find(lines.begin() + 1, lines.end(), are_empty);
  if (pair != lines.end() && std::ssize(lines) == size + 1) {
    *pair = "\n";
    lines.erase(pair + 1);
  }
  while (std::ssize(lines) > size && lines.back().empty()) lines.pop_back();
}

std::vector<float> read_idf_weights(const Hdf5Reader& weights, const std::string& path, std::size_t count) {
  if (!weights.paths().contains(path)) refuse("the weights have no '{}'", path);
  std::vector<float> values = weights.read(path, float32).to_vector();
  if (values.size() > count) values.resize(count);  // those up to max_tokens are zeros
  return values;
}

std::optional<Vocabulary> read_vocabulary(const ModelFile& file, const Hdf5Reader& weights,
                                          const PlacedLayer& placed) {
  const VocabularyLayer& layer = placed.lookup();
  const VocabularyOptions& options = layer.vocabulary().options();
  const std::int64_t special = std::ssize(options.special_tokens());
  const std::optional<std::string> text = file.read_asset(vocabulary_member(placed.folder));
  if (!text) {
    if (layer.needs_adapting() && layer.saved_size().value_or(0) > special)
      refuse("the file lacks its vocabulary; only a .keras file holds one");
    return std::nullopt;
  }
  std::vector<std::string> tokens = tokens_in(*text, options.holds_integers);
  const std::int64_t size = layer.saved_size().value_or(0);
  if (std::ssize(tokens) > size) mend_line_feeds(tokens, size);
  if (layer.needs_adapting() && size > special && std::ssize(tokens) != size) {
    refuse(
        "its vocabulary should have {} tokens, but has {} lines; if a token holds a line break, give the "
        "layer its vocabulary as an argument",
        size, tokens.size());
  }
  if (std::ssize(tokens) <= special) return std::nullopt;
  Vocabulary vocabulary(options, tokens,
                        options.is_weighted()
                            ? read_idf_weights(weights, idf_weights_path(placed.folder), tokens.size())
                            : std::vector<float>());
  layer.require_fit(vocabulary);
  return vocabulary;
}

}  // namespace

void LoadedVocabularies::assign() const {
  for (const auto& [layer, vocabulary] : items) layer->set_vocabulary(vocabulary);
}

LoadedVocabularies read_vocabularies(const ModelFile& file, const Hdf5Reader& weights, const Model& model) {
  LoadedVocabularies loaded;
  for (const PlacedLayer& placed : vocabulary_layers(model)) {
    if (placed.lookup().was_given_vocabulary()) continue;
    concerning("layer '" + placed.layer.name() + "'", [&] {
      if (auto vocabulary = read_vocabulary(file, weights, placed))
        loaded.items.emplace_back(&placed.lookup(), std::move(*vocabulary));
    });
  }
  return loaded;
}

std::map<std::string, std::string> vocabulary_files(const Model& model) {
  std::map<std::string, std::string> files;
  for (const PlacedLayer& placed : vocabulary_layers(model)) {
    for (const std::string& folder : placed.all_folders())
      files[vocabulary_member(folder)] = join(placed.lookup().vocabulary().tokens(), "\n");
  }
  return files;
}

void write_idf_weights(const Hdf5Writer& weights, const Model& model) {
  for (const PlacedLayer& placed : vocabulary_layers(model)) {
    const std::shared_ptr<const Vocabulary> vocabulary = placed.lookup().vocabulary().current();
    if (!vocabulary || vocabulary->idf_weights().empty()) continue;
    std::vector<float> values = vocabulary->idf_weights();
    values.resize(placed.lookup().depth());
    for (const std::string& folder : placed.all_folders())
      weights.write(idf_weights_path(folder), Tensor(values, {std::ssize(values)}));
  }
}

}  // namespace octavo
