#pragma once

// The containers: .keras archives, HDF5 files and .json architectures.

#include <filesystem>
#include <functional>
#include <map>
#include <optional>

#include "keras/hdf5_file.h"
#include "keras/legacy/version.h"
#include "octavo/config.h"

namespace octavo {

/// Reads whichever of the three a file's content shows it to be. The caller names the file in errors.
class ModelFile {
 public:
  explicit ModelFile(std::filesystem::path path);

  /// As the file has it, with its "keras_version" and "compile_config" wherever the format keeps those.
  Config read_config() const;
  /// Null if the file does not say, as a .weights.h5 file does not.
  Config read_version() const;
  /// What Octavo keeps beside a model, where Keras does not look; null if there is none.
  Config read_preprocessing() const;
  /// The graphs that stand for a model's Python code; null if there are none.
  Config read_traced() const;
  /// A member of an archive, if it has one of that name.
  std::optional<std::string> read_asset(const std::string& name) const;
  bool is_archive() const { return kind_ == Kind::archive; }
  bool has_weights() const { return kind_ != Kind::json; }
  Hdf5Reader open_weights() const;

 private:
  enum class Kind : std::uint8_t { archive, hdf5, json };

  std::filesystem::path path_;
  Kind kind_;
};

/// Refuses a path that does not end in `suffix`, as Keras would on loading it, or that cannot be written.
void require_model_target(const std::filesystem::path& path, std::string_view suffix = ".keras");

/// `write_weights` is given the path of an HDF5 file to fill.
void write_keras_archive(const std::filesystem::path& path, const Config& config, const Config& keras_version,
                         const Config& preprocessing, const Config& traced,
                         const std::map<std::string, std::string>& assets,
                         const std::function<void(const std::filesystem::path&)>& write_weights);

}  // namespace octavo
