// Telling what kind of data a path names.

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/text.h"
#include "data/idx.h"
#include "data/images/formats.h"
#include "data/npy.h"
#include "data/records/named_arrays.h"
#include "data/records/readers.h"
#include "data/tfrecord/records.h"
#include "io/input_stream.h"

namespace octavo {
namespace {

using namespace std::string_view_literals;

/// Without a last ".gz".
std::string extension_of(const std::string& path) {
  const std::filesystem::path name = lowercase(path);
  return (name.extension() == ".gz" ? name.stem() : name).extension();
}

std::optional<SourceKind> kind_by_name(const std::string& path) {
  const std::string extension = extension_of(path),
                    name = lowercase(std::filesystem::path(path).filename().string());
  if (name.starts_with('.')) return std::nullopt;
  if (has_image_suffix(name)) return SourceKind::images;
  if (extension == ".txt") return SourceKind::texts;
  if (extension == ".csv" || extension == ".tsv") return SourceKind::table;
  if (name.find(".tfrec") != std::string::npos) return SourceKind::tfrecord;
  return std::nullopt;
}

void refuse_other_containers(const std::string& path, std::string_view start) {
  const std::string extension = extension_of(path);
  if (extension == ".xlsx" || extension == ".xls" || extension == ".ods" || start.starts_with("PAR1\x15"))
    refuse("{}: workbooks and Parquet files are not read; save the table as CSV", path);
  if (start.starts_with("\xfd"
                        "7zXZ") ||
      start.starts_with("\x28\xb5\x2f\xfd") || (start.starts_with("BZh") && extension == ".bz2") ||
      extension == ".tar" || extension == ".tgz")
    refuse("{}: unpack it first; gzip is the only packing that is read", path);
}

/// What is not recognized counts as an array file, whose reader explains.
SourceKind kind_of_file(const std::string& path, const SourceOptions& options, const SourceUse& use) {
  if (is_tfrecord_file(path)) return SourceKind::tfrecord;
  InputStream stream = InputStream::maybe_gzipped(path);
  const std::string_view start = stream.peek(1).substr(0, 4096);
  refuse_other_containers(path, start);
  if (start.starts_with("PK\3\4") || start.starts_with(npy_magic) || starts_as_idx(start))
    return SourceKind::arrays;
  if (starts_as_image(start)) return SourceKind::images;
  const std::string extension = extension_of(path);
  if (extension == ".npz" || extension == ".npy") return SourceKind::arrays;
  const std::optional<SourceKind> named = kind_by_name(path);
  if (named && named != SourceKind::texts) return *named;
  // UTF-16 is full of zero bytes, and the reader of text says what to do about it.
  const bool is_text =
      !options.csv.encoding.empty() || start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff");
  if (!named && !is_text && (start.empty() || start.find('\0') != std::string_view::npos))
    return SourceKind::arrays;
  return use.wants_lines ? SourceKind::lines : SourceKind::table;
}

/// The kind that most of the files have, and those files.
std::pair<SourceKind, Paths> commonest_kind(const std::string& folder) {
  std::map<SourceKind, Paths> by_kind;
  for (std::string& path : files_under(folder)) {
    if (const auto kind = kind_by_name(path)) by_kind[*kind].push_back(std::move(path));
  }
  if (by_kind.empty())
    refuse("{}: the folder holds no .png, .jpg, .bmp, .gif, .txt, .csv, .tsv or .tfrecord files", folder);
  // Of equals, the first wins, so that a caption beside each image or a README beside a table is a stray.
  return *std::ranges::max_element(by_kind, {}, [](const auto& entry) { return entry.second.size(); });
}

void require_one_split(const std::string& folder, const Paths& files) {
  const auto first_with = [&](std::string_view word) {
    const auto has_it = [&](const std::string& path) {
      return lowercase(path.substr(folder.size())).find(word) != std::string::npos;
    };
    const auto found = std::ranges::find_if(files, has_it);
    return found == files.end() ? std::string() : *found;
  };
  const std::string training = first_with("train");
  for (const std::string& other : {first_with("test"), first_with("val")}) {
    if (training.empty() || other.empty() || other == training) continue;
    refuse(
        "{}: the folder holds both {} and {}; name the files of one split, by a pattern if there are several",
        folder, training, other);
  }
}

}  // namespace

std::shared_ptr<const RecordSource> open_records(const std::string& path, const SourceOptions& options,
                                                 const SourceUse& use) {
  if (options.record_bytes != 0)
    return fixed_length_source(is_folder(path) ? files_under(path) : match_files({path}), options);
  // A server that ignores ranges would send the whole archive for each look at its start.
  if (is_builtin_dataset(path) || (is_remote(path) && extension_of(path) == ".npz")) return nullptr;
  const bool in_folder = is_folder(path);
  auto [kind, files] = in_folder ? commonest_kind(path) : std::pair(SourceKind::arrays, match_files({path}));
  if (!in_folder) kind = kind_of_file(files[0], options, use);
  if (in_folder && (kind == SourceKind::table || kind == SourceKind::tfrecord))
    require_one_split(path, files);
  switch (kind) {
    case SourceKind::table:
      return table_source(files, use.settle_table ? use.settle_table(files) : csv::ReadOptions(options.csv),
                          use);
    case SourceKind::tfrecord:
      return tfrecord_source(files);
    case SourceKind::lines:
      return line_source(files, options.csv.encoding);
    case SourceKind::images:
      return folder_source(
          kind, in_folder ? find_images(path, {.labelled = use.labelled}) : FolderFiles{files, {}, {}});
    case SourceKind::texts:
      return folder_source(kind, find_texts(path, {.labelled = use.labelled}));
    default:
      return nullptr;
  }
}

bool is_unrecognized(const std::string& path) {
  if (is_builtin_dataset(path)) return false;
  const Paths files = is_folder(path) ? files_under(path) : match_files({path});
  if (files.empty() ||
      std::ranges::any_of(files, [](const std::string& file) { return kind_by_name(file).has_value(); }))
    return false;
  const std::string& first = files[0];
  if (extension_of(first) == ".npz" || is_tfrecord_file(first)) return false;
  InputStream stream = first.ends_with(".gz") ? InputStream::maybe_gzipped(first) : InputStream(first);
  const std::string_view start = stream.peek(1);
  // Dark pixels after a label of 0 can look like the start of an IDX file.
  const bool is_idx = starts_as_idx(start) && lowercase(first).find("idx") != std::string::npos;
  return !is_idx && !start.starts_with(npy_magic) && !start.starts_with("PK\3\4");
}

std::shared_ptr<const RecordSource> open_for_copying(const std::string& path, const SourceOptions& options) {
  const auto is_nested = [&](const std::string& file) {
    return file.find('/', path.size() + 1) != std::string::npos;
  };
  const bool has_classes = options.record_bytes == 0 && is_folder(path) &&
                           std::ranges::any_of(commonest_kind(path).second, is_nested);
  return open_records(path, options,
                      {.labelled = has_classes,
                       .wants_lines = extension_of(path) == ".txt" && !is_set(options.csv),
                       .blank_columns = DType::string});
}

Paths data_files(const std::string& path, const SourceOptions& options) {
  if (options.record_bytes == 0 && is_builtin_dataset(path)) return {};
  if (!is_folder(path)) return match_files({path});
  Paths files = files_under(path);
  // Files of no known kind may be binary records, whose layout was saved with the model.
  const auto has_kind = [](const std::string& file) { return kind_by_name(file).has_value(); };
  if (options.record_bytes != 0 || std::ranges::none_of(files, has_kind)) return files;
  return commonest_kind(path).second;
}

}  // namespace octavo
