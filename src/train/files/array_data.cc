#include "train/files/array_data.h"

#include <algorithm>

#include "base/fail.h"
#include "base/files.h"
#include "base/input_stream.h"
#include "base/text.h"
#include "data/records/named_arrays.h"
#include "engine/buffer.h"
#include "nn/network.h"
#include "nn/outputs.h"
#include "octavo/ops.h"
#include "tensor/host.h"
#include "tensor/trace.h"
#include "train/files/choose_fields.h"
#include "train/files/file_rows.h"
#include "train/files/preprocessing.h"

namespace octavo {
namespace {

using Names = std::vector<std::string>;

/// The inputs or the targets of a model.
struct Side {
  std::string what, lone_name;
  Names layer_names;
  Names chosen{};  // by the user, for each of them

  /// A layer that makes several outputs gives them "name", "name_1" and so on.
  Names array_names() const {
    if (!chosen.empty() && chosen.size() != layer_names.size())
      refuse("the model has {} {}, so as many arrays must be named, not: {}", layer_names.size(), what,
             join(chosen));
    if (!chosen.empty()) return chosen;
    if (layer_names.size() == 1) return {lone_name};
    Names names;
    for (auto layer = layer_names.begin(); layer != layer_names.end(); ++layer) {
      const std::int64_t earlier = std::count(layer_names.begin(), layer, *layer);
      names.push_back(earlier == 0 ? *layer : fmt::format("{}_{}", *layer, earlier));
    }
    return names;
  }
};

Side inputs_of(const Model& model, const Names& chosen = {}) {
  return {"inputs", "x", model.input_names(), chosen};
}
Side targets_of(const Model& model, const Names& chosen = {}) {
  return {"targets", "y", model.output_names(), chosen};
}

/// Only the outputs with a loss or a metric. The user may name arrays for those or for all.
Side scored_targets_of(const Model& model, const Names& chosen) {
  const std::vector<std::size_t> scored = scored_outputs(model);
  if (scored.size() == model.outputs().size()) return targets_of(model, chosen);
  const Names all = targets_of(model, chosen.size() == scored.size() ? Names() : chosen).array_names();
  Names names;
  for (const std::size_t output : scored) names.push_back(all[output]);
  return {"targets", "y", names, chosen.size() == scored.size() ? chosen : names};
}

bool holds(const Names& present, const std::string& name) {
  return std::ranges::find(present, name) != present.end();
}

Names with_suffix(Names names, const std::string& suffix) {
  for (std::string& name : names) name += suffix;
  return names;
}

bool holds_all(const Names& present, const Names& names) {
  return std::ranges::all_of(names, [&](const std::string& name) { return holds(present, name); });
}

/// An array, and how a message refers to it.
struct Source {
  std::string label;
  Tensor array;
};

/// One split of one file.
class DataFile {
 public:
  DataFile(const std::string& path, const Side& first, Split split, std::int64_t num_words = none)
      : arrays(path, num_words), path_(path), split_suffix_(split == Split::train ? "_train" : "_test") {
    // One suffix serves the whole file, so that inputs are never paired with another split's targets.
    const Names names = first.array_names();
    if (!holds_all(arrays.names(), names) && holds_all(arrays.names(), with_suffix(names, split_suffix_)))
      suffix_ = split_suffix_;
  }

  std::vector<Source> read(const Side& side, std::int64_t length = none) const {
    const Names names = with_suffix(side.array_names(), suffix_), &present = arrays.names();
    if (arrays.format() != ArrayFormat::npz && names.size() > 1) {
      refuse("{}: it holds one array, and the model has {} {}; use an .npz file with {}", path_, names.size(),
             side.what, join(names));
    }
    if (arrays.format() == ArrayFormat::npz && !holds_all(present, names)) {
      const std::string other =
          suffix_.empty() ? " (or " + join(with_suffix(names, split_suffix_)) + ")" : "";
      refuse("{}: the model's {} must be named {}{}, but the file holds {}", path_, side.what, join(names),
             other, present.empty() ? "no arrays" : join(present));
    }
    std::vector<Source> sources;
    for (const std::string& name : names) sources.push_back({arrays.label(name), arrays.load(name, length)});
    return sources;
  }

  std::optional<Source> read_sample_weight(const std::string& prefix) const {
    const std::string name = prefix + "sample_weight" + suffix_;
    if (!holds(arrays.names(), name)) return std::nullopt;
    return Source{arrays.label(name), arrays.load(name)};
  }

  ArraySource arrays;

 private:
  std::string path_, split_suffix_, suffix_;
};

const Tensor& checked_rows(const Source& source, const Source& first) {
  if (source.array.rank() == 0 || source.array.dim(0) == 0) {
    refuse("{} has no rows: its shape is {}", source.label, to_string(source.array.shape()));
  }
  if (source.array.dim(0) != first.array.dim(0)) {
    refuse("{} has {} rows, but {} has {}", source.label, source.array.dim(0), first.label,
           first.array.dim(0));
  }
  return source.array;
}

Tensor flattened_if_wanted(const Tensor& rows, const Shape& wanted) {
  const Shape flat{rows.dim(0), rows.size() / rows.dim(0)};
  return wanted.size() == 2 && wanted[1] == flat[1] ? host_reshape(rows, flat) : rows;
}

Tensor scaled(const Tensor& values, double scale) {
  const OnHost here;
  return scale == 1 ? values : cast(values, float32) * scale;
}

/// The scale that is given, which a model in training then keeps, or else one that it has kept from arrays.
/// One kept from raw files does not apply, since arrays have usually been prepared already.
double settle_scale(const Model& model, const DataOptions& options) {
  Config& kept = Network::of(model).preprocessing;
  Preprocessing saved = read_preprocessing(kept);
  if (!options.scale)
    return saved.inputs.size() == 1 && saved.inputs[0].kind == "array" ? saved.inputs[0].scale : 1;
  if (model.inputs().size() != 1) refuse("a scale for arrays needs a model with one input");
  if (options.split == Split::train && !options.inputs_only) {
    saved.inputs = {{"array", {"x"}, ir::part(model.inputs()[0].shape(), 1), *options.scale}};
    kept = to_config(saved);
  }
  return *options.scale;
}

Data streamed(const Model& model, const std::string& path, const DataOptions& options, double scale) {
  std::vector<std::filesystem::path> paths{path};
  if (!options.inputs_only) paths.push_back(options.targets);
  const auto convert = [scale](const Dataset& rows) {
    return scale == 1 ? rows : rows.map([scale](Tensors row) { return row[0] = scaled(row[0], scale), row; });
  };
  Data data;
  data.files = std::make_shared<detail::FileRows>(detail::FileRows::Pipeline{
      .records = [rows = npy_dataset(paths)](std::optional<std::uint64_t>) { return rows; },
      .convert = convert});
  concerning(path, [&] { Network::of(model).conformed_shape(0, data.files->first_row()[0].shape()); });
  return data;
}

}  // namespace

Data load_array_data(const Model& model, const std::string& path, const DataOptions& options) {
  if (!options.text.empty()) refuse("{}: it holds arrays of numbers, and no text '{}'", path, options.text);
  const bool is_builtin = is_builtin_dataset(path);
  const std::int64_t words = is_builtin ? embedding_size(model, 0) : 0;
  const Side input_side = inputs_of(model, options.features.items),
             target_side = scored_targets_of(model, options.label.items);
  const DataFile file(path, input_side, options.split, words > 0 ? words : none);
  const ArrayFormat format = file.arrays.format();
  if (format != ArrayFormat::npz && options.targets.empty() && !options.inputs_only) {
    refuse("{}: it holds inputs only; name a file of targets as well (--targets)", path);
  }
  const double scale = settle_scale(model, options);
  const bool can_stream = file.arrays.can_be_mapped() && model.inputs().size() == 1 &&
                          (options.inputs_only || ArraySource(options.targets).can_be_mapped());
  if (options.stream && !can_stream)
    refuse("{}: of array files, only plain .npy files on this machine can be streamed", path);
  if (can_stream && (options.stream || readable_file_size(path) > engine::host_memory_bytes() / 2))
    return streamed(model, path, options, scale);

  Data data;
  const std::int64_t length =
      options.sequence_length > 0 ? options.sequence_length : model.inputs()[0].shape().back();
  const std::vector<Source> inputs = file.read(input_side, length);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Tensor rows = checked_rows(inputs[i], inputs[0]);
    if (format == ArrayFormat::idx || is_builtin) rows = flattened_if_wanted(rows, model.inputs()[i].shape());
    concerning(inputs[i].label, [&] { Network::of(model).conformed_shape(i, rows.shape()); });
    data.x.push_back(scaled(rows, scale));
  }
  if (options.inputs_only) return data;

  const DataFile targets =
      options.targets.empty() ? file : DataFile(options.targets, target_side, options.split);
  for (const Source& target : targets.read(target_side)) data.y.push_back(checked_rows(target, inputs[0]));
  const auto read_weights = [&](const std::string& prefix) {
    std::optional<Source> weights = file.read_sample_weight(prefix);
    if (!weights) weights = targets.read_sample_weight(prefix);
    return weights ? checked_rows(*weights, inputs[0]) : Tensor();
  };
  data.sample_weight = read_weights("");
  Tensors each;
  for (const std::string& name : target_side.array_names()) each.push_back(read_weights(name + "_"));
  if (std::ranges::any_of(each, &Tensor::defined)) data.output_sample_weights = each;
  return data;
}

bool has_test_split(const Model& model, const std::filesystem::path& path) {
  if (is_builtin_dataset(path)) return true;
  if (is_folder(path) || !InputStream(match_files({path})[0]).peek(4).starts_with("PK\3\4")) return false;
  const Names present = array_names(path), names = inputs_of(model).array_names();
  return !holds_all(present, names) && holds_all(present, with_suffix(names, "_test"));
}

NamedArrays name_predictions(const Model& model, const Tensors& predictions) {
  const Names names = targets_of(model).array_names();
  if (names.size() != predictions.size()) {
    refuse("the model has {} outputs, not {}", names.size(), predictions.size());
  }
  NamedArrays named;
  for (std::size_t i = 0; i < names.size(); ++i) named.emplace_back(names[i], predictions[i]);
  return named;
}

}  // namespace octavo
