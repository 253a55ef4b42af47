#include "preprocess/image_folders.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/host_random.h"
#include "base/notice.h"
#include "base/text.h"
#include "base/vectors.h"
#include "data/csv/names.h"
#include "data/images/formats.h"
#include "data/records/readers.h"
#include "io/storage.h"
#include "preprocess/choose_fields.h"

namespace octavo {
namespace {

namespace fs = std::filesystem;

/// A folder's images, as one field of the records.
struct ImageColumn {
  std::string field, folder;
  Names paths{};
};

class PairedImages final : public RecordSource {
 public:
  PairedImages(std::vector<RecordField> all_fields, std::vector<Names> records, bool has_origins)
      : RecordSource(SourceKind::images, {}, std::move(all_fields)),
        records_(std::make_shared<const std::vector<Names>>(std::move(records))),
        has_origins_(has_origins) {}

  Dataset read(const Requests& requests, const Paths& /*all of them*/) const override {
    std::vector<std::size_t> columns;
    for (const Request& request : requests) {
      if (request.fields.size() > 1)
        refuse("one image is needed, but there are: {}; pick it with --features", join(request.fields));
      columns.push_back(&field(request.fields.at(0)) - fields.data());
    }
    const auto open = [records = records_, has_origins = has_origins_, columns] {
      return detail::make_stream([&, i = std::size_t{0}]() mutable -> std::optional<detail::Element> {
        if (i == records->size()) return std::nullopt;
        Tensors paths;
        for (const std::size_t column : columns) paths.push_back(Tensor::from_string((*records)[i][column]));
        const Names& record = (*records)[i++];
        return detail::element_of(std::move(paths),
                                  {has_origins ? std::make_shared<std::string>(record[0]) : nullptr});
      });
    };
    return detail::make_source(open, std::ssize(*records_));
  }

 private:
  std::shared_ptr<const std::vector<Names>> records_;
  bool has_origins_;
};

/// The path within the folder, without its suffix.
std::string stem_within(const std::string& folder, const std::string& path) {
  const fs::path inside = path.substr(folder.size());
  return composed(inside.relative_path().replace_extension().string());
}

/// For each of the `leading` images, the one in `other` that has its name, or else that name and an ending
/// such as "_mask". It is empty where there is none.
Names partners_of(const ImageColumn& leading, const ImageColumn& other) {
  std::map<std::string, Names> exact, extended;
  for (const std::string& path : leading.paths) exact[stem_within(leading.folder, path)];
  for (const std::string& path : other.paths) {
    const std::string name = stem_within(other.folder, path);
    std::string stem = name;
    const bool is_exact = exact.contains(stem);
    for (std::size_t end = 0;
         !exact.contains(stem) && (end = stem.find_last_of("_-. ")) != std::string::npos;)
      stem.resize(end);
    // "1_2" is another tile, and no mask of "1".
    const bool ends_in_number = name.find_first_not_of("_-. 0123456789", stem.size()) == std::string::npos;
    if (exact.contains(stem) && (is_exact || !ends_in_number))
      (is_exact ? exact : extended)[stem].push_back(path);
  }
  Names partners;
  for (const std::string& path : leading.paths) {
    const std::string stem = stem_within(leading.folder, path);
    const Names& found = exact[stem].empty() ? extended[stem] : exact[stem];
    if (found.size() > 1) refuse("{}: it could go with any of {}; keep one of them", path, join_first(found));
    partners.push_back(found.empty() ? "" : found[0]);
  }
  return partners;
}

std::shared_ptr<const RecordSource> paired_images(std::vector<ImageColumn> columns,
                                                  const DataOptions& options) {
  std::vector<RecordField> fields;
  std::vector<std::string> strays;
  for (ImageColumn& column : columns) {
    fields.push_back({column.field, DType::string});
    FolderFiles found = find_images(column.folder, {.labelled = false});
    column.paths = std::move(found.paths);
    strays.insert(strays.end(), found.stray_paths.begin(), found.stray_paths.end());
  }
  std::vector<Names> records;
  for (const std::string& path : columns[0].paths) records.push_back({path});
  for (std::size_t c = 1; c < columns.size(); ++c) {
    const Names partners = partners_of(columns[0], columns[c]);
    for (std::size_t i = 0; i < records.size(); ++i) {
      if (partners[i].empty() && !options.source.skip_bad_records) {
        refuse(
            "{}: {} has no image of its name; add one, pair the files in a table of paths, or drop such "
            "images (--skip-bad-records)",
            records[i][0], columns[c].folder);
      }
      records[i].push_back(partners[i]);
    }
  }
  if (const std::size_t alone =
          std::erase_if(records, [](const Names& paths) { return std::ranges::count(paths, "") > 0; }))
    notice(fmt::format("{}: skipped {} image(s) without a partner", columns[0].folder, alone));
  // Names often follow the classes or the time, which would make a poor validation split and poor shards.
  HostRandom random(0, 0);
  for (std::int64_t i = std::ssize(records) - 1; i > 0 && !options.inputs_only; --i)
    std::swap(records[i], records[random.below(i + 1)]);
  // Each of several files is named where it is read, but predictions follow the first.
  const bool has_origins = columns.size() == 1 || options.inputs_only;
  const auto source = std::make_shared<PairedImages>(std::move(fields), std::move(records), has_origins);
  source->folder.strays = std::ssize(strays);
  source->folder.stray_paths = std::move(strays);
  return source;
}

bool is_among(const std::string& name, const Names& names) {
  return std::ranges::any_of(names,
                             [&](const std::string& one) { return column_key(one) == column_key(name); });
}

/// Empty unless the folder holds mostly images.
Names images_in(const std::string& path, const SourceOptions& options) {
  if (options.record_bytes != 0 || !is_folder(path)) return {};
  Names files = data_files(path, options);
  return !files.empty() && has_image_suffix(files[0]) ? files : Names();
}

/// Those that hold any of the images.
Names subfolders_with(const Names& images, const std::string& folder) {
  std::set<std::string> names;
  for (const std::string& path : images) {
    const fs::path inside = fs::path(path.substr(folder.size())).relative_path();
    if (inside.has_parent_path()) names.insert(*inside.begin());
  }
  return {names.begin(), names.end()};
}

Names only_among(Names names, const Names& wanted) {
  std::erase_if(names, [&](const std::string& name) { return !is_among(name, wanted); });
  return names;
}
Names except_for(Names names, const Names& unwanted) {
  std::erase_if(names, [&](const std::string& name) { return is_among(name, unwanted); });
  return names;
}

std::shared_ptr<const RecordSource> paired_subfolders(const std::string& folder, const Names& subfolders,
                                                      const DataOptions& options) {
  std::vector<ImageColumn> columns;
  for (const std::string& name : subfolders) columns.push_back({name, fs::path(folder) / name});
  return paired_images(std::move(columns), options);
}

std::shared_ptr<const RecordSource> paired_with_targets(const std::string& folder,
                                                        const DataOptions& options) {
  const std::string targets = options.targets;
  if (!is_folder(targets))
    refuse("{}: there is no such folder; for targets that are no images, give a table of paths as --data",
           targets);
  if (std::error_code absent; fs::equivalent(folder, targets, absent)) {
    refuse(
        "{}: it cannot hold both the images and their targets; pair them in a table of paths, or give "
        "--label image for the images themselves",
        targets);
  }
  return paired_images({{"image", folder}, {"target", targets}}, options);
}

/// A folder to predict on may still have its targets' subfolder, whose images are no inputs.
std::shared_ptr<const RecordSource> input_subfolders(const std::string& folder, const DataOptions& options,
                                                     const Preprocessing& saved) {
  Names inputs = options.features.items;
  for (const InputRecipe& input : saved.inputs) {
    if (options.features.items.empty() && input.is_image()) inputs.push_back(input.fields[0]);
  }
  const auto is_subfolder = [&](const std::string& name) { return is_folder(fs::path(folder) / name); };
  const bool was_paired = std::ranges::any_of(
      saved.targets, [](const TargetRecipe& target) { return target.decoding.has_value(); });
  if (inputs.empty() || (!was_paired && options.features.items.empty()) || !is_folder(folder)) return nullptr;
  return std::ranges::all_of(inputs, is_subfolder) ? paired_subfolders(folder, inputs, options) : nullptr;
}

/// The label, or else the fields whose images the model has learned to give.
Names wanted_targets(const DataOptions& options, const Preprocessing& saved) {
  Names names = options.label.items;
  for (const TargetRecipe& target : saved.targets) {
    if (options.label.items.empty() && target.decoding) names.push_back(target.decoding->fields[0]);
  }
  return names;
}

}  // namespace

std::shared_ptr<const RecordSource> open_image_folders(const Model& model, const std::string& path,
                                                       const DataOptions& options,
                                                       const Preprocessing& saved) {
  if (options.inputs_only) return input_subfolders(path, options, saved);
  const Names targets = wanted_targets(options, saved), &features = options.features.items;
  const bool gives_pixels =
      std::ranges::any_of(model.outputs(), [](const Symbol& output) { return output.shape().size() > 3; });
  if (!options.targets.empty() && has_image_suffix(path))
    refuse("{}: to pair images with --targets, name their folder", path);
  if (options.targets.empty() && !gives_pixels && except_for(targets, {"label"}).empty()) return nullptr;
  const Names images = images_in(path, options.source);
  if (images.empty()) return nullptr;
  if (!options.targets.empty()) return paired_with_targets(path, options);

  const Names subfolders = subfolders_with(images, path);
  Names outputs = only_among(subfolders, targets);
  if (outputs.empty() && gives_pixels && options.label.items.empty() && !is_among("image", targets))
    outputs = only_among(subfolders, {"mask", "masks", "label", "labels", "target"});
  const Shape& first_output = model.outputs()[0].shape();
  const bool tells_them_apart = first_output.size() == 2 && first_output[1] <= std::ssize(subfolders);
  if (!outputs.empty() && subfolders.size() > 1 && (gives_pixels || !tells_them_apart)) {
    const Names inputs =
        features.empty() ? except_for(subfolders, outputs) : only_among(subfolders, features);
    if (const Names absent = except_for(features, subfolders); !absent.empty())
      refuse("{}: it has no subfolder '{}' with images, only: {}", path, absent[0], join_first(subfolders));
    return paired_subfolders(path, joined(inputs, except_for(outputs, inputs)), options);
  }
  if (model.outputs().size() > 1) return nullptr;  // another output may tell the classes
  if (is_among("image", targets)) return paired_images({{"image", path}}, options);
  if (!gives_pixels) return nullptr;
  refuse(
      "{}: the model gives images, so say where its targets are: --targets FOLDER (for validation data, "
      "--validation-targets), --label SUBFOLDER, or --label image for the images themselves",
      path);
}

}  // namespace octavo
