#include <algorithm>

#include "base/fail.h"
#include "base/notice.h"
#include "base/storage.h"
#include "ir/graph.h"
#include "keras/json.h"
#include "nn/network.h"
#include "train/files/array_data.h"
#include "train/files/choose_fields.h"
#include "train/files/file_rows.h"
#include "train/files/learn.h"
#include "train/files/row_converter.h"

namespace octavo {
namespace {

using detail::FileRows;

/// Files and tensors past this size are streamed.
constexpr std::int64_t most_loaded_bytes = 256 << 20;

bool wants_lines(const Model& model, const DataOptions& options) {
  if (!options.inputs_only || !options.features.items.empty() || model.inputs().size() != 1) return false;
  if (is_set(options.source.csv) || (!options.text.empty() && options.text != "text")) return false;
  const Preprocessing saved = read_preprocessing(Network::of(model).preprocessing);
  return !options.vocabulary.empty() || std::ranges::any_of(saved.inputs, &InputRecipe::is_text);
}

bool has_small_files(const RecordSource& source) {
  std::int64_t bytes = 0;
  return std::ranges::all_of(source.files, [&](const std::string& path) {
    return (bytes += open_input(path)->size()) <= most_loaded_bytes;
  });
}

FileRows::Records records_of(const std::shared_ptr<const RecordSource>& source, const Requests& requests) {
  return [=, in_order = source->read(requests)](std::optional<std::uint64_t> seed) {
    if (!seed || source->files.size() < 2) return in_order;
    return Dataset::from_tensor_slices(Tensor::from_strings(source->files))
        .shuffle(std::ssize(source->files), {.seed = seed})
        .interleave(
            [=](const Tensor& path) { return source->read(requests, {std::string(path.as_string())}); });
  };
}

/// Messages about records name their own files.
Preprocessing learn_from(const std::string& path, const Model& model, const RecordSource& source,
                         const DataOptions& options) {
  try {
    return learn_preprocessing(model, source, options);
  } catch (const BadRecord&) {
    throw;
  } catch (const InvalidInput& error) {
    refuse("{}: {}", path, error.what());
  }
}

}  // namespace

Data load_data(const Model& model, const std::filesystem::path& path, const DataOptions& options) {
  const std::shared_ptr<const RecordSource> source = open_records(
      path, options.source, {.labelled = !options.inputs_only, .wants_lines = wants_lines(model, options)});
  if (!source) return load_array_data(model, path, options);
  if (!options.targets.empty())
    refuse("{}: it is no array file, so its targets are among its own fields (--label)", path.string());
  if (source->folder.strays > 0)
    notice(fmt::format("{}: skipped {} stray file(s)", path.string(), source->folder.strays));

  const Preprocessing preprocessing = learn_from(path, model, *source, options);
  if (options.split == Split::train && !options.inputs_only) {
    const Config learned = to_config(preprocessing);
    concerning("the vocabulary", [&] { require_json_size(std::ssize(to_json(learned)) + 1024); });
    Network::of(model).preprocessing = learned;
  }
  const RowConverter converter(model, *source, preprocessing);
  const bool skips = options.source.skip_bad_records;
  Data data;
  data.files = std::make_shared<FileRows>(FileRows::Pipeline{
      .records = records_of(source, converter.requests()),
      .convert =
          [converter](const Dataset& records) {
            return records.map(converter, {.num_parallel_calls = converter.is_costly() ? autotune : 1});
          },
      .paths = source->files,
      .records_are_cheap = source->is_folder(),
      .skips_bad_records = skips,
      .keeps_origins = options.inputs_only && (skips || source->is_folder())});
  if (const auto arrays =
          !options.stream && has_small_files(*source) ? data.files->load(most_loaded_bytes) : std::nullopt) {
    const std::int64_t inputs = std::ssize(preprocessing.inputs), targets = std::ssize(preprocessing.targets);
    data.x = ir::part(*arrays, 0, inputs);
    data.y = ir::part(*arrays, inputs, targets);
    if (std::ssize(*arrays) > inputs + targets) data.sample_weight = arrays->back();
  }
  return data;
}

}  // namespace octavo
