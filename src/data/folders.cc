#include "octavo/folders.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "data/images/decode.h"
#include "data/images/formats.h"
#include "io/storage.h"

namespace octavo {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

/// A file of the wanted kind.
struct Found {
  std::string path;
  std::string subfolder;  // empty if it lies in the folder itself
  bool nested;            // whether it lies in a folder within `subfolder`
};

struct Listing {
  std::vector<Found> found;
  std::set<std::string> subfolders;
  std::int64_t file_count = 0;
  Names visible_files;
};

Listing list_folder(const std::string& folder, const Names& endings) {
  Listing listing;
  for (std::string& path : entries_under(folder)) {
    if (!path.ends_with('/')) ++listing.file_count;
    if (is_hidden_under(folder, path)) continue;
    if (!path.ends_with('/')) listing.visible_files.push_back(path);
    const fs::path inside = fs::path(path.substr(folder.size())).relative_path();
    const Names parts(inside.begin(), inside.end());
    const std::string subfolder = parts.size() > 1 ? parts[0] : "";
    if (!subfolder.empty()) listing.subfolders.insert(subfolder);  // an empty one takes a label in Keras too
    if (std::ranges::count(endings, lowercase(inside.extension().string())) > 0)
      listing.found.push_back({std::move(path), subfolder, parts.size() > 2});
  }
  return listing;
}

bool names_training_split(const std::string& name) {
  const std::string lower = lowercase(name);
  return lower == "train" || lower == "training";
}

bool names_held_out_split(const std::string& name) {
  static const std::set<std::string> names{"dev", "eval", "test", "testing", "val", "valid", "validation"};
  return names.contains(lowercase(name));
}

/// Such a folder would otherwise train a model to tell the training set from the test set. "train" may well
/// be a class beside "bus", so the name alone is not enough.
void refuse_folder_of_splits(const std::string& folder, const Listing& listing) {
  const auto sample = std::ranges::find_if(
      listing.found, [](const Found& file) { return file.nested && names_training_split(file.subfolder); });
  if (sample == listing.found.end()) return;
  if (listing.subfolders.size() > 1 && std::ranges::none_of(listing.subfolders, names_held_out_split)) return;
  refuse(
      "{}: its subfolders ({}) are splits of the data, not classes; name the one that holds the classes, "
      "such as {}",
      folder, join({listing.subfolders.begin(), listing.subfolders.end()}),
      (fs::path(folder) / sample->subfolder).string());
}

std::map<std::string, std::int32_t> labels_by_name(const Names& class_names) {
  std::map<std::string, std::int32_t> labels;
  for (const std::string& name : class_names) {
    if (!labels.emplace(name, static_cast<std::int32_t>(labels.size())).second)
      refuse("class_names has '{}' twice", name);
  }
  return labels;
}

FolderFiles label_files(const std::string& folder, Listing listing, const Names& class_names,
                        std::string_view kind) {
  if (std::ranges::all_of(listing.found, [](const Found& file) { return file.subfolder.empty(); })) {
    refuse(
        "{}: it has no subfolders with {} in them, and so no labels; move each class into a subfolder of "
        "its own",
        folder, kind);
  }
  if (std::ranges::none_of(class_names, names_training_split)) refuse_folder_of_splits(folder, listing);

  FolderFiles files;
  files.class_names =
      class_names.empty() ? Names(listing.subfolders.begin(), listing.subfolders.end()) : class_names;
  const std::map<std::string, std::int32_t> labels = labels_by_name(files.class_names);
  for (const std::string& subfolder : listing.subfolders) {
    if (!labels.contains(subfolder)) {
      refuse("{}: the subfolder '{}' is not among the classes ({}); rename it or move it away", folder,
             subfolder, join(class_names));
    }
  }
  for (Found& file : listing.found) {
    if (file.subfolder.empty()) continue;
    files.paths.push_back(std::move(file.path));
    files.labels.push_back(labels.at(file.subfolder));
  }
  return files;
}

FolderFiles find_files(const std::string& folder, const FolderOptions& options, std::string_view kind,
                       const Names& endings) {
  Listing listing = list_folder(folder, endings);
  const std::int64_t file_count = listing.file_count;
  Names visible = std::move(listing.visible_files);
  if (listing.found.empty()) {
    refuse("{}: no {} ({}) were found among its {} files", folder, kind, join(endings),
           with_commas(file_count));
  }
  FolderFiles files;
  if (options.labelled) {
    files = label_files(folder, std::move(listing), options.class_names, kind);
  } else {
    for (Found& file : listing.found) files.paths.push_back(std::move(file.path));
  }
  files.strays = file_count - std::ssize(files.paths);
  const std::set<std::string_view> used(files.paths.begin(), files.paths.end());
  std::erase_if(visible, [&](const std::string& path) { return used.contains(path); });
  files.stray_paths = std::move(visible);
  return files;
}

Dataset load_files(const Dataset& paths, std::function<Tensor(std::string_view contents)> decode) {
  return paths.map(
      [decode = std::move(decode)](const Tensors& element) {
        if (element.empty() || element[0].dtype() != DType::string || element[0].rank() != 0)
          refuse("to load files, each element must start with one path; batch them afterwards");
        const std::string path(element[0].as_string());
        const std::string contents = read_whole_file(path);
        Tensors loaded = element;
        loaded[0] = concerning(path, [&] { return decode(contents); });
        return loaded;
      },
      {.num_parallel_calls = autotune});
}

}  // namespace

Dataset FolderFiles::paths_and_labels() const {
  Tensors columns{Tensor::from_strings(paths)};
  if (!labels.empty()) columns.emplace_back(labels, Shape{std::ssize(labels)});
  return Dataset::from_tensor_slices(columns);
}

FolderFiles find_images(const std::string& folder, const FolderOptions& options) {
  return find_files(folder, options, "images", image_suffixes());
}

FolderFiles find_texts(const std::string& folder, const FolderOptions& options) {
  return find_files(folder, options, "texts", {".txt"});
}

Dataset load_images(const Dataset& paths, const ImageOptions& options) {
  require_valid(options);
  return load_files(paths, [options](std::string_view bytes) { return decode_image_bytes(bytes, options); });
}

Dataset load_texts(const Dataset& paths) {
  return load_files(paths, [](std::string_view text) {
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
    return Tensor::from_string(text);
  });
}

}  // namespace octavo
