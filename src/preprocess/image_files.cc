#include "preprocess/image_files.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "data/csv/names.h"
#include "data/images/formats.h"
#include "io/storage.h"

namespace octavo {
namespace {

/// Finds the file that a table's cell names.
class ImageFinder {
 public:
  ImageFinder(const std::vector<std::string>& tables, const std::string& image_folder)
      : is_told_(!image_folder.empty()) {
    if (is_told_) folders_.insert(image_folder.ends_with('/') ? image_folder : image_folder + '/');
    if (is_told_) return;
    for (const std::string& table : tables) folders_.insert(table.substr(0, table.rfind('/') + 1));
  }

  std::string operator()(std::string_view cell) const {
    std::string path(trimmed(cell));
    if (path.empty()) refuse_record("the image's path is empty");
    // Otherwise a table from elsewhere could make this machine send any request.
    if (is_remote(path) && !path.starts_with("gs://"))
      refuse_record("{} is a web address, which is not fetched; download the images first", shown(path));
    if (path.find('\0') != std::string::npos) refuse_record("the image's path has a zero byte");
    for (const std::string& spelling : spellings(path)) {
      if (const std::optional<std::string> found = find(spelling)) return *found;
    }
    if (is_complete(path)) refuse_record("there is no image '{}'", path);
    const std::string& folder = *folders_.begin();
    refuse_record("there is no image '{}' in {}; --image-folder says where such paths start", path,
                  folders_.size() > 1 ? "the tables' folders"
                  : folder.empty()    ? "the working folder"
                                      : folder);
  }

 private:
  static bool is_complete(const std::string& path) { return path.starts_with('/') || is_remote(path); }
  static bool exists(const std::string& path) { return !file_version(path).empty(); }

  /// Tables also come from Windows and macOS, and many give only an id for the name.
  static std::vector<std::string> spellings(const std::string& typed) {
    std::vector<std::string> all{typed};
    std::string path = composed(typed);
    std::ranges::replace(path, '\\', '/');
    if (path != typed) all.push_back(path);
    if (has_image_suffix(path)) return all;
    for (const std::string& suffix : image_suffixes()) all.push_back(path + suffix);
    for (std::string suffix : image_suffixes()) {
      for (char& letter : suffix) letter = static_cast<char>(std::toupper(letter));
      all.push_back(path + suffix);
    }
    return all;
  }

  std::optional<std::string> find(const std::string& path) const {
    std::vector<std::string> found;
    for (const std::string& folder : folders_) {
      if (!is_complete(path) && exists(folder + path)) found.push_back(folder + path);
    }
    if (found.size() > 1) {
      refuse("'{}' may mean any of {}; write the paths from one folder, and name that (--image-folder)", path,
             join_first(found));
    }
    if (!found.empty()) return found[0];
    // A script that lists files writes their paths from where it runs.
    if ((is_complete(path) || !is_told_) && exists(path)) return path;
    return std::nullopt;
  }

  bool is_told_;
  std::set<std::string> folders_;  // each ends in a slash, unless it is empty
};

}  // namespace

bool holds_images(const RecordSource& source, const std::string& field) {
  if (source.is_folder())
    return source.kind == SourceKind::images && (source.folder.labels.empty() || field != "label");
  if (!source.has_own_names() || source.field(field).dtype != DType::string) return false;
  constexpr int sample = 16;
  int images = 0, others = 0;
  const Dataset first = quietly_skipping(source.read({{{field}, DType::string}})).take(sample);
  for (DatasetIterator records = first.iterator(); const std::optional<Tensors> record = records.next();) {
    const std::string_view value = record->front().size() > 0 ? record->front().strings()[0] : "";
    if (value.empty()) continue;
    const bool is_image =
        source.kind == SourceKind::table ? names_any_image(trimmed(value)) : starts_as_image(value);
    ++(is_image ? images : others);
  }
  return images > 0 && images >= others;
}

bool gives_images(const RecordSource& source, const std::vector<std::string>& fields, const Shape& row) {
  if (fields.size() > 1) return false;
  // A table's lone cell can fill such a row in no other way, even if it is a bare id.
  const bool has_pixels = row.size() == 3 && row[0] != 1 && row[1] != 1;
  return (source.kind == SourceKind::table && has_pixels) || holds_images(source, fields[0]);
}

bool gives_image_targets(const RecordSource& source, const std::vector<std::string>& fields,
                         const Shape& row) {
  // Such strings can be nothing else, and the decoder says what they are instead.
  const bool has_strings =
      source.kind == SourceKind::tfrecord && source.field(fields[0]).dtype == DType::string;
  return (has_strings && fields.size() == 1 && row.size() == 3) || gives_images(source, fields, row);
}

FieldStep on_contents(FieldStep step, const RecordSource& source, const SourceOptions& options) {
  if (source.kind != SourceKind::table && !source.is_folder()) return step;
  std::optional<ImageFinder> finder;
  if (source.kind == SourceKind::table) finder.emplace(source.files, options.image_folder);
  // A record of a folder with one file each is already named by that file.
  const bool is_named = !finder && (source.fields.size() == 1 || !source.folder.labels.empty());
  return [=, step = std::move(step)](const Tensor& field) {
    const std::string path = finder ? (*finder)(field.as_string()) : std::string(field.as_string());
    const Tensor contents = Tensor::from_string(read_whole_file(path));
    return is_named ? step(contents) : concerning(path, [&] { return step(contents); });
  };
}

}  // namespace octavo
