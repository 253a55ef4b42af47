#pragma once

// Which files the public datasets are. Tests read a catalog of their own small files.

#include "octavo/datasets.h"

namespace octavo::datasets {

struct Catalog {
  /// By path within Keras's folder of datasets. A gzipped file's is that of its content, because
  /// distributions compress it anew.
  std::map<std::string, std::string> sha256;
  std::string base_url;
  std::filesystem::path system_folder;
};

Images read_mnist(const Catalog& catalog, const Source& source);
Images read_fashion_mnist(const Catalog& catalog, const Source& source);
Reviews read_imdb(const Catalog& catalog, const ImdbOptions& options);
std::map<std::string, std::int32_t> read_imdb_word_index(const Catalog& catalog, const Source& source);

}  // namespace octavo::datasets
