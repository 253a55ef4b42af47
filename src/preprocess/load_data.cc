#include <algorithm>

#include "base/fail.h"
#include "base/notice.h"
#include "base/text.h"
#include "base/vectors.h"
#include "data/records/streaming.h"
#include "io/storage.h"
#include "preprocess/adapt.h"
#include "preprocess/adapt_layers.h"
#include "preprocess/array_data.h"
#include "preprocess/file_rows.h"
#include "preprocess/misspelt_categories.h"
#include "preprocess/open_source.h"
#include "preprocess/row_converter.h"
#include "preprocess/series.h"
#include "preprocess/time_order.h"
#include "preprocess/unscaled_columns.h"

namespace octavo {
namespace {

using detail::FileRows;

/// Files and tensors past this size are streamed.
constexpr std::int64_t most_loaded_bytes = 256 << 20;

bool has_small_files(const RecordSource& source) {
  std::int64_t bytes = 0;
  return std::ranges::all_of(source.files, [&](const std::string& path) {
    return (bytes += open_input(path)->size()) <= most_loaded_bytes;
  });
}

/// `source` is null for array files.
void require_suitable_options(const std::string& path, const RecordSource* source,
                              const DataOptions& options) {
  const SourceKind kind = source != nullptr ? source->kind : SourceKind::arrays;
  const auto require = [&](bool suits, const char* flag, const char* use) {
    if (!suits) refuse("{}: it is read as {}, and {} is for {}", path, format_name(kind), flag, use);
  };
  const bool is_table = kind == SourceKind::table;
  if (!options.keep.items.empty() && !options.inputs_only)
    refuse("`keep` is for predictions, so it needs `inputs_only`");
  if (!options.keep.items.empty()) require(source != nullptr, "--keep", "records with named fields");
  if (!options.missing.empty()) require(is_table, "--missing", "tables");
  if (options.window != 0 || options.horizon != 0)
    require(is_table || kind == SourceKind::tfrecord, "--window", "tables and TFRecord files");
  if (!options.source.csv.encoding.empty())
    require(is_table || kind == SourceKind::lines || kind == SourceKind::texts, "--encoding",
            "tables and text files");
}

/// Messages about records name their own files.
template <class Action>
auto concerning_data(const std::string& path, const Action& action) {
  try {
    return action();
  } catch (const BadRecord&) {
    throw;
  } catch (const InvalidInput& error) {
    refuse("{}: {}", path, error.what());
  }
}

void note_likely_mistakes(const Model& model, const RecordSource& table, const Preprocessing& preprocessing,
                          const DataOptions& options) {
  if (is_training(options)) note_unscaled_columns(model, table, preprocessing);
  note_misspelt_categories(model, table, preprocessing);
  if (preprocessing.window > 0) note_time_order(table);
}

FileRows::Pipeline pipeline_for(const Model& model, const std::shared_ptr<const RecordSource>& source,
                                const Preprocessing& preprocessing, const DataOptions& options) {
  const RowConverter converter(model, *source, preprocessing);
  const bool skips = options.source.skip_bad_records, has_windows = preprocessing.window > 0;
  const bool order_is_unclear = skips || source->is_folder() || (has_windows && source->files.size() > 1);
  FileRows::Pipeline pipeline{.records = source->read(converter.requests()),
                              .random_access = open_for_streaming(source, converter.requests(), skips),
                              .convert = converter,
                              .paths = source->files,
                              .skips_bad_records = skips && !has_windows,
                              .shows_origins = options.inputs_only && order_is_unclear,
                              .kept = kept_fields(*source, options.keep.items),
                              .has_windows = has_windows};
  if (!has_windows) return pipeline;
  pipeline.random_access = windows_over(converter(pipeline.records), model, preprocessing, skips);
  pipeline.records = pipeline.random_access.read({});
  pipeline.convert = std::identity();
  return pipeline;
}

Data read_data(const Model& model, const std::filesystem::path& path, const DataOptions& options) {
  const OpenedSource opened = open_source(model, path, options);
  const std::shared_ptr<const RecordSource>& source = opened.records;
  require_suitable_options(path, source.get(), options);
  if (!source) return load_array_data(model, path, options);
  if (!options.targets.empty() && source->kind != SourceKind::images)
    refuse("{}: it is no array file, so its targets are among its own fields (--label)", path.string());
  if (const FolderFiles& folder = source->folder; folder.strays > 0) {
    notice(fmt::format("{}: skipped {} stray file(s){}{}", path.string(), folder.strays,
                       folder.stray_paths.empty() ? "" : ": ", join_first(folder.stray_paths)));
  }

  Learned learned = concerning_data(path, [&] { return adapt_preprocessing(model, *source, options); });
  learned.preprocessing.layout = opened.options;
  const Preprocessing& preprocessing = learned.preprocessing;
  if (is_training(options)) keep_preprocessing(model, preprocessing);
  if (source->kind == SourceKind::table) note_likely_mistakes(model, *source, preprocessing, options);
  FileRows::Pipeline pipeline =
      concerning_data(path, [&] { return pipeline_for(model, source, preprocessing, options); });
  pipeline.records_studied = learned.records_studied;
  Data data;
  data.files = std::make_shared<FileRows>(std::move(pipeline));
  const bool loads = !options.stream && preprocessing.window == 0 && has_small_files(*source);
  if (const auto arrays = loads ? data.files->load(most_loaded_bytes) : std::nullopt) {
    const std::int64_t inputs = std::ssize(preprocessing.inputs), targets = std::ssize(preprocessing.targets);
    data.x = subvector(*arrays, 0, inputs);
    data.y = subvector(*arrays, inputs, targets);
    if (std::ssize(*arrays) > inputs + targets) data.sample_weight = arrays->back();
  }
  return data;
}

}  // namespace

Data load_data(const Model& model, const std::filesystem::path& path, const DataOptions& options) {
  Data data = read_data(model, path, options);
  if (is_training(options)) adapt_layers(model, data, options.validation_split);
  return data;
}

}  // namespace octavo
