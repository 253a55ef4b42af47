#include "preprocess/image_folders.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/host_random.h"
#include "base/notice.h"
#include "base/text.h"
#include "data/csv/names.h"
#include "data/images/formats.h"
#include "data/records/readers.h"
#include "io/storage.h"
#include "preprocess/choose_fields.h"

namespace octavo {
namespace {

/// A folder's images, as one field of the records.
struct ImageColumn {
  std::string field, folder;
  Names paths{};
};

class PairedImages final : public RecordSource {
 public:
  PairedImages(std::vector<RecordField> all_fields, std::vector<Names> records)
      : RecordSource(SourceKind::images, {}, std::move(all_fields)),
        records_(std::make_shared<const std::vector<Names>>(std::move(records))) {}

  Dataset read(const Requests& requests, const Paths& /*all of them*/) const override {
    std::vector<std::size_t> columns;
    for (const Request& request : requests) {
      if (request.fields.size() > 1)
        refuse("one image is needed, but there are: {}; pick it with --features", join(request.fields));
      columns.push_back(&field(request.fields.at(0)) - fields.data());
    }
    const auto open = [records = records_, columns] {
      return detail::make_stream([&, i = std::size_t{0}]() mutable -> std::optional<detail::Element> {
        if (i == records->size()) return std::nullopt;
        Tensors paths;
        for (const std::size_t column : columns) paths.push_back(Tensor::from_string((*records)[i][column]));
        // A lone file names its record; each of several is named where it is read.
        const Names& record = (*records)[i++];
        return detail::element_of(std::move(paths),
                                  {record.size() == 1 ? std::make_shared<std::string>(record[0]) : nullptr});
      });
    };
    return detail::make_source(open, std::ssize(*records_));
  }

  detail::RandomAccess index(const Requests& requests, bool /*keeps_bad_records*/) const override {
    const std::int64_t count = std::ssize(*records_);
    const auto read_some = [count, all = read(requests, files)](const detail::Selection& selection) {
      const Dataset chosen = detail::select_in_order(all, selection);
      return selection.seed ? chosen.shuffle(count, {.seed = *selection.seed + 1}) : chosen;
    };
    return {[count] { return count; }, read_some};
  }

 private:
  std::shared_ptr<const std::vector<Names>> records_;
};

/// The path within the folder, without its suffix.
std::string stem_within(const std::string& folder, const std::string& path) {
  const std::filesystem::path inside = path.substr(folder.size());
  return composed(inside.relative_path().replace_extension().string());
}

/// For each of the `leading` images, the one in `other` that has its name, or else that name and an ending
/// such as "_mask". It is empty where there is none.
Names partners_of(const ImageColumn& leading, const ImageColumn& other) {
  std::map<std::string, Names> exact, extended;
  for (const std::string& path : leading.paths) exact[stem_within(leading.folder, path)];
  for (const std::string& path : other.paths) {
    std::string stem = stem_within(other.folder, path);
    const bool is_exact = exact.contains(stem);
    for (std::size_t end = 0;
         !exact.contains(stem) && (end = stem.find_last_of("_-. ")) != std::string::npos;)
      stem.resize(end);
    if (exact.contains(stem)) (is_exact ? exact : extended)[stem].push_back(path);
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

std::shared_ptr<const RecordSource> paired_images(std::vector<ImageColumn> columns, bool skips) {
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
      if (partners[i].empty() && !skips) {
        refuse("{}: {} has no image of its name; add one, or drop such images (--skip-bad-records)",
               records[i][0], columns[c].folder);
      }
      records[i].push_back(partners[i]);
    }
  }
  if (const std::size_t alone =
          std::erase_if(records, [](const Names& paths) { return std::ranges::count(paths, "") > 0; }))
    notice(fmt::format("{}: skipped {} image(s) without a target", columns[0].folder, alone));
  // Names often follow the classes or the time, which would make a poor validation split and poor shards.
  HostRandom random(0, 0);
  for (std::int64_t i = std::ssize(records) - 1; i > 0; --i)
    std::swap(records[i], records[random.below(i + 1)]);
  const auto source = std::make_shared<PairedImages>(std::move(fields), std::move(records));
  source->folder.strays = std::ssize(strays);
  source->folder.stray_paths = std::move(strays);
  return source;
}

/// Those with images in them. An image in the folder itself gives an empty name.
std::set<std::string> image_subfolders(const std::string& folder) {
  std::set<std::string> names;
  for (const std::string& path : files_under(folder)) {
    const std::string inside = stem_within(folder, path);
    const std::size_t slash = inside.find('/');
    if (has_image_suffix(path)) names.insert(slash == std::string::npos ? "" : inside.substr(0, slash));
  }
  return names;
}

bool is_among(const std::string& name, const Names& names) {
  return std::ranges::any_of(names,
                             [&](const std::string& one) { return column_key(one) == column_key(name); });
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
  const bool skips = options.source.skip_bad_records;
  const std::string target_folder = options.targets.string();
  Names targets = wanted_targets(options, saved);
  const bool gives_pixels =
      std::ranges::any_of(model.outputs(), [](const Symbol& output) { return output.shape().size() > 3; });
  if (options.inputs_only || (target_folder.empty() && targets.empty() && !gives_pixels)) return nullptr;
  if (options.source.record_bytes != 0 || !is_folder(path)) return nullptr;
  if (const Names files = data_files(path, options.source); files.empty() || !has_image_suffix(files[0]))
    return nullptr;

  if (!target_folder.empty()) {
    if (!is_folder(target_folder)) {
      refuse("{}: the targets of a folder of images must be a folder too; give a table of paths as --data",
             target_folder);
    }
    return paired_images({{"image", path}, {"target", target_folder}}, skips);
  }
  std::set<std::string> subfolders = image_subfolders(path);
  subfolders.erase("");
  const auto has_subfolder = [&](const std::string& name) {
    return is_among(name, {subfolders.begin(), subfolders.end()});
  };
  if (gives_pixels && options.label.items.empty() && std::ranges::none_of(targets, has_subfolder) &&
      !is_among("image", targets))
    targets = {"mask", "masks", "label", "labels", "target"};
  const bool means_classes = !gives_pixels && is_among("label", targets);
  if (!means_classes && subfolders.size() > 1 && std::ranges::any_of(targets, has_subfolder)) {
    std::vector<ImageColumn> inputs, outputs;
    for (const std::string& name : subfolders) {
      const ImageColumn column{name, (std::filesystem::path(path) / name).string()};
      if (is_among(name, targets)) outputs.push_back(column);
      const Names& features = options.features.items;
      if (features.empty() ? !is_among(name, targets) : is_among(name, features)) inputs.push_back(column);
    }
    std::erase_if(outputs,
                  [&](const ImageColumn& column) { return is_among(column.field, options.features.items); });
    inputs.insert(inputs.end(), outputs.begin(), outputs.end());
    return paired_images(std::move(inputs), skips);
  }
  if (model.outputs().size() > 1) return nullptr;  // another output may tell the classes
  if (is_among("image", targets)) return paired_images({{"image", path}}, skips);
  if (!gives_pixels) return nullptr;
  refuse(
      "{}: the model gives images, so say where its targets are: --targets FOLDER, --label SUBFOLDER, or "
      "--label image for the images themselves",
      path);
}

}  // namespace octavo
