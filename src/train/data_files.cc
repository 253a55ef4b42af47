#include "octavo/data_files.h"

#include <algorithm>

#include "base/fail.h"
#include "base/local_copy.h"
#include "base/text.h"
#include "data/array_formats.h"
#include "nn/network.h"
#include "tensor/host.h"

namespace octavo {
namespace {

using Names = std::vector<std::string>;

/// The inputs or the targets of a model.
struct Side {
  std::string what, lone_name;
  Names layer_names;

  /// A layer that makes several outputs gives them "name", "name_1" and so on.
  Names array_names() const {
    if (layer_names.size() == 1) return {lone_name};
    Names names;
    for (auto layer = layer_names.begin(); layer != layer_names.end(); ++layer) {
      const std::int64_t earlier = std::count(layer_names.begin(), layer, *layer);
      names.push_back(earlier == 0 ? *layer : fmt::format("{}_{}", *layer, earlier));
    }
    return names;
  }
};

Side inputs_of(const Model& model) { return {"inputs", "x", model.input_names()}; }
Side targets_of(const Model& model) { return {"targets", "y", model.output_names()}; }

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

/// One file's arrays. Only those that are asked for are read.
class DataFile {
 public:
  DataFile(const std::filesystem::path& path, const Side& first, Split split)
      : path_(path),
        copy_(path),
        format_(array_format(path)),
        split_suffix_(split == Split::train ? "_train" : "_test") {
    if (format_ == ArrayFormat::npz) present_ = array_names(path);
    // One suffix serves the whole file, so that inputs are never paired with another split's targets.
    const Names names = first.array_names();
    if (!holds_all(present_, names) && holds_all(present_, with_suffix(names, split_suffix_)))
      suffix_ = split_suffix_;
  }

  ArrayFormat format() const { return format_; }

  std::vector<Source> read(const Side& side) const {
    const Names names = with_suffix(side.array_names(), suffix_);
    if (format_ != ArrayFormat::npz) {
      if (names.size() == 1) return {{path_.string(), load_array(path_)}};
      refuse("{}: it holds one array, and the model has {} {}; use an .npz file with {}", path_.string(),
             names.size(), side.what, join(names));
    }
    if (!holds_all(present_, names)) {
      const std::string other =
          suffix_.empty() ? " (or " + join(with_suffix(names, split_suffix_)) + ")" : "";
      refuse("{}: the model's {} must be named {}{}, but the file holds {}", path_.string(), side.what,
             join(names), other, present_.empty() ? "no arrays" : join(present_));
    }
    std::vector<Source> sources;
    for (const std::string& name : names) sources.push_back(read_named(name));
    return sources;
  }

  std::optional<Source> read_sample_weight() const {
    const std::string name = "sample_weight" + suffix_;
    if (!holds(present_, name)) return std::nullopt;
    return read_named(name);
  }

 private:
  Source read_named(const std::string& name) const {
    return {fmt::format("{}: array '{}'", path_.string(), name), load_array(path_, name)};
  }

  std::filesystem::path path_;
  LocalCopy copy_;  // so that a remote file is downloaded once for all its arrays
  ArrayFormat format_;
  std::string split_suffix_, suffix_;
  Names present_;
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

}  // namespace

Data load_data(const Model& model, const std::filesystem::path& path, const DataOptions& options) {
  const DataFile file(path, inputs_of(model), options.split);
  if (file.format() != ArrayFormat::npz && options.targets.empty() && !options.inputs_only) {
    refuse("{}: it holds inputs only; name a file of targets as well (--targets)", path.string());
  }
  Data data;
  const std::vector<Source> inputs = file.read(inputs_of(model));
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Tensor rows = checked_rows(inputs[i], inputs[0]);
    if (file.format() == ArrayFormat::idx) rows = flattened_if_wanted(rows, model.inputs()[i].shape());
    concerning(inputs[i].label, [&] { Network::of(model).conformed_shape(i, rows.shape()); });
    data.x.push_back(rows);
  }
  if (options.inputs_only) return data;

  const DataFile targets =
      options.targets.empty() ? file : DataFile(options.targets, targets_of(model), options.split);
  for (const Source& target : targets.read(targets_of(model)))
    data.y.push_back(checked_rows(target, inputs[0]));
  std::optional<Source> weights = file.read_sample_weight();
  if (!weights) weights = targets.read_sample_weight();
  if (weights) data.sample_weight = checked_rows(*weights, inputs[0]);
  return data;
}

bool has_test_split(const Model& model, const std::filesystem::path& path) {
  if (array_format(path) != ArrayFormat::npz) return false;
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
