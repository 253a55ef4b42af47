#include "keras/model_file.h"

#include <array>
#include <ctime>

#include "base/fail.h"
#include "base/text.h"
#include "io/files.h"
#include "io/zip.h"
#include "keras/json.h"

namespace octavo {
namespace {

namespace fs = std::filesystem;

constexpr const char* metadata_member = "metadata.json";
constexpr const char* config_member = "config.json";
constexpr const char* weights_member = "model.weights.h5";
constexpr const char* traced_member = "octavo/traced.json";
constexpr const char* preprocessing_key = "octavo_preprocessing";

Config read_json_member(const ZipReader& archive, const std::string& name) {
  return concerning(name, [&] {
    const std::unique_ptr<ByteReader> reader = archive.open(name);
    require_json_size(reader->most_left());
    const std::string text = reader->read_string(reader->most_left());
    reader->finish();
    return parse_json(text);
  });
}

Config read_metadata(const fs::path& path) {
  const ZipReader archive(path);
  return archive.contains(metadata_member) ? read_json_member(archive, metadata_member) : Config();
}

Config read_json_attribute(const Hdf5Reader& file, const std::string& name) {
  const std::string text = file.text("", name);
  return text.empty() ? Config() : concerning(name, [&] { return parse_json(text); });
}

Config read_hdf5_config(const Hdf5Reader& file) {
  Config config = read_json_attribute(file, "model_config");
  if (config.is_null())
    refuse(
        "it holds weights only; load the model's .keras, .h5 or .json file with these weights (--weights)");
  if (config.is_object()) config.set("compile_config", read_json_attribute(file, "training_config"));
  return config;
}

void require_no_saved_model(const fs::path& path) {
  std::error_code ignored;
  if (path.filename() != "saved_model.pb" && !fs::exists(path / "saved_model.pb", ignored)) return;
  refuse(
      "it is a TensorFlow SavedModel, which holds a graph and not a Keras model. If Keras 2 saved it, export "
      "it "
      "with `pip install tensorflow tf-keras` and\n"
      "  python -c \"import tf_keras; tf_keras.models.load_model('FOLDER').save('model.h5')\"\n"
      "If Keras 3 exported it, call model.save('model.keras') on the original model");
}

/// Keras does not compress weights, and weights hardly compress. A member that does could fill the disk.
void require_modest_inflation(std::int64_t member_bytes, std::int64_t archive_bytes,
                              std::int64_t always_allowed = 256 << 20) {
  constexpr std::int64_t most_ratio = 100;
  if (member_bytes > always_allowed && member_bytes > most_ratio * archive_bytes) {
    refuse("it inflates to {}, more than {} times the archive's size", readable_bytes(member_bytes),
           most_ratio);
  }
}

void copy(ByteReader& reader, std::ostream& stream) {
  std::vector<char> piece(1 << 18);
  while (reader.most_left() > 0 && stream) {
    const std::int64_t count = std::min(reader.most_left(), std::ssize(piece));
    reader.read(piece.data(), count);
    stream.write(piece.data(), count);
  }
  if (stream) reader.finish();
}

/// HDF5 reads whole files only. A copy on disk costs no memory, and making it verifies the checksum.
Hdf5Reader open_archived_weights(const fs::path& path) {
  const ZipReader archive(path);
  return concerning(weights_member, [&] {
    const std::unique_ptr<ByteReader> reader = archive.open(weights_member);
    require_modest_inflation(reader->most_left(), readable_file_size(path));
    const fs::path folder = fs::temp_directory_path();
    const TemporaryFile unpacked(folder / weights_member, fs::perms::owner_read | fs::perms::owner_write);
    try {
      write_stream(unpacked.path(), [&](std::ostream& stream) { copy(*reader, stream); });
    } catch (const InvalidInput&) {
      throw;
    } catch (const Error& error) {
      fail("cannot unpack '{}' in {}: {}; set TMPDIR to another folder", path.string(), folder.string(),
           error.what());
    }
    return Hdf5Reader(unpacked.path());  // an open file outlives its name
  });
}

std::string local_time() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y-%m-%d@%H:%M:%S", localtime_r(&now, &parts));
  return text.data();
}

}  // namespace

ModelFile::ModelFile(fs::path path) : path_(std::move(path)) {
  require_no_saved_model(path_);
  const std::string start = read_file_start(path_, 64);
  if (start.empty()) refuse("the file is empty");
  if (start.starts_with("version https://git-lfs"))
    refuse("it is a Git LFS pointer; run `git lfs pull` to get the file");
  if (starts_as_zip(start)) {
    kind_ = Kind::archive;
  } else if (starts_as_hdf5(start)) {
    kind_ = Kind::hdf5;
  } else if (start.find('{') != std::string::npos) {
    kind_ = Kind::json;
  } else {
    refuse("not a .keras, .h5 or .json file");
  }
}

Config ModelFile::read_config() const {
  if (kind_ == Kind::json) {
    require_json_size(readable_file_size(path_));
    return parse_json(read_file_start(path_, most_json_bytes));
  }
  Config config =
      is_archive() ? read_json_member(ZipReader(path_), config_member) : read_hdf5_config(Hdf5Reader(path_));
  if (config.is_object()) config.set("keras_version", read_version());
  return config;
}

Config ModelFile::read_version() const {
  if (kind_ != Kind::hdf5) return is_archive() ? read_metadata(path_)["keras_version"] : Config();
  const std::string version = Hdf5Reader(path_).text("", "keras_version");
  return version.empty() ? Config() : Config(version);
}

Config ModelFile::read_preprocessing() const {
  return is_archive() ? read_metadata(path_)[preprocessing_key] : Config();
}

Config ModelFile::read_traced() const {
  if (!is_archive()) return {};
  const ZipReader archive(path_);
  return archive.contains(traced_member) ? read_json_member(archive, traced_member) : Config();
}

std::optional<std::string> ModelFile::read_asset(const std::string& name) const {
  if (!is_archive()) return std::nullopt;
  const ZipReader archive(path_);
  if (!archive.contains(name)) return std::nullopt;
  return concerning(name, [&] {
    const std::unique_ptr<ByteReader> reader = archive.open(name);
    require_modest_inflation(reader->most_left(), readable_file_size(path_), /*always_allowed=*/1 << 20);
    std::string text = reader->read_string(reader->most_left());
    reader->finish();
    return text;
  });
}

Hdf5Reader ModelFile::open_weights() const {
  if (kind_ == Kind::json) refuse("it holds no weights; they are in an .h5 or .keras file");
  return kind_ == Kind::hdf5 ? Hdf5Reader(path_) : open_archived_weights(path_);
}

void require_model_target(const fs::path& path, std::string_view suffix) {
  if (!path.string().ends_with(suffix))
    refuse("cannot write '{}': the name must end in {}", path.string(), suffix);
  require_writable(path);
}

void write_keras_archive(const fs::path& path, const Config& config, const Config& keras_version,
                         const Config& preprocessing, const Config& traced,
                         const std::map<std::string, std::string>& assets,
                         const std::function<void(const fs::path&)>& write_weights) {
  Config about = Config::Object{{"keras_version", keras_version}, {"date_saved", local_time()}};
  if (!preprocessing.is_null()) about.set(preprocessing_key, preprocessing);
  const std::string metadata = to_json(about);
  const std::string config_text = to_python_json(config);
  const std::string traced_text = to_python_json(traced);
  replace_file(path, [&](const fs::path& temporary) {
    const TemporaryFile weights(temporary);
    write_weights(weights.path());
    std::vector<ZipMember> members{{metadata_member, std::vector<std::string_view>{metadata}},
                                   {config_member, std::vector<std::string_view>{config_text}},
                                   {weights_member, weights.path()}};
    if (!traced.is_null()) members.push_back({traced_member, std::vector<std::string_view>{traced_text}});
    for (const auto& [name, text] : assets) members.push_back({name, std::vector<std::string_view>{text}});
    write_zip(temporary, members);
  });
}

}  // namespace octavo
