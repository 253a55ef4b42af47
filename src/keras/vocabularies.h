#pragma once

// Adapted vocabularies in a .keras file: a text file of tokens for each layer, and any idf weights among the
// weights.

#include <map>

#include "keras/model_file.h"
#include "nn/layers/categorical/vocabulary_layer.h"
#include "octavo/model.h"

namespace octavo {

/// Vocabularies that have been read, and are not assigned until all the weights have been.
struct LoadedVocabularies {
  std::vector<std::pair<VocabularyLayer*, Vocabulary>> items;

  void assign() const;
};
LoadedVocabularies read_vocabularies(const ModelFile& file, const Hdf5Reader& weights, const Model& model);

/// The texts, by their names in the archive.
std::map<std::string, std::string> vocabulary_files(const Model& model);
void write_idf_weights(const Hdf5Writer& weights, const Model& model);

inline bool is_idf_weights(const std::string& path) { return path.ends_with("/vars/idf_weights"); }

}  // namespace octavo
