#pragma once

// A model's data, from files.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "octavo/arrays.h"
#include "octavo/data_source.h"
#include "octavo/model.h"

#pragma GCC visibility push(default)
namespace octavo {

/// What is left unset after `inputs_only` is as the model learned it, or else is found from the data.
struct DataOptions {
  /// With `train`, the model keeps what is learned from the data.
  Split split = Split::train;
  /// A second file with the targets, which an .npy or IDX file of inputs needs.
  std::filesystem::path targets{};
  bool inputs_only = false;  ///< for `predict`

  OneOrMore<std::string> label{};     ///< the target's fields, or one for each output
  OneOrMore<std::string> features{};  ///< by default, all the others
  std::string text{};                 ///< a field to turn into word ids
  std::optional<double> scale{};      ///< multiplies pixels and features
  /// These two are for a model that leaves the sizes open.
  Shape image_size{};
  std::int64_t sequence_length = 0;
  std::filesystem::path vocabulary{};  ///< a file with a word on each line, used instead of learning one
  SourceOptions source{};
  bool stream = false;  ///< even data that would fit in memory; of array files, only .npy can be streamed
  /// The end at which sequences are padded and cut: "pre" or "post". By default it is "pre", except for a
  /// `vocabulary` that starts with "" and "[UNK]", as TextVectorization's does.
  std::string padding{};
  /// The share that `fit` will hold out. Nothing is learned from those rows.
  double validation_split = 0;
  /// What fills the empty and NA cells in a table's numeric inputs: "mean", "median" or a number.
  std::string missing{};
  /// Takes the records for the steps of a series. Each row is then `window` successive steps, and its target
  /// is the labels of the `horizon` steps that follow them (by default, one).
  std::int64_t window = 0, horizon = 0;
  /// With `inputs_only`, fields that `describe_predictions` copies, a table's cells as they were typed.
  OneOrMore<std::string> keep{};
};

/// Reads array files; tables, TFRecord files and lines of text, which a pattern may name; a folder of images
/// or texts; or the dataset called "mnist", "fashion_mnist" or "imdb". Data that is too large is not loaded:
/// the result's `x` and `y` are then empty, and the model's methods stream it. So are windows. The path "-"
/// is standard input.
///
/// In an .npz file, a lone input is "x" and a lone target "y"; where there are several, each has its layer's
/// name. "sample_weight" is optional. The same names may end in "_train" or "_test". The rows of an IDX file
/// are flattened for a model that takes flat ones. Row counts and input shapes are checked.
Data load_data(const Model& model, const std::filesystem::path& path, const DataOptions& options = {});

/// Whether the file keeps test inputs apart from those that `load_data` gives for training.
bool has_test_split(const Model& model, const std::filesystem::path& path);

/// The names that `load_data` has learned for an output's classes, if any.
std::vector<std::string> class_names(const Model& model, std::size_t output = 0);

/// Names the results of `predict_all` as targets are named, for `save_arrays`.
NamedArrays name_predictions(const Model& model, const Tensors& predictions);
/// The same, after columns of strings: the file or record that each row of `data` came from, where that is
/// not plain from their order, the fields in `keep`, and the likeliest class of each output that has learned
/// classes.
NamedArrays describe_predictions(const Model& model, const Tensors& predictions, const Data& data);
/// The same for a .csv file: each score of a named class is a column of its own, such as "y_cat".
NamedArrays tabulate_predictions(const Model& model, const Tensors& predictions, const Data& data);

}  // namespace octavo
#pragma GCC visibility pop
