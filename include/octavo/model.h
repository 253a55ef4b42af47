#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "octavo/callback.h"
#include "octavo/dataset.h"
#include "octavo/error.h"
#include "octavo/layer.h"
#include "octavo/losses.h"
#include "octavo/metric.h"
#include "octavo/optimizers.h"
#include "octavo/strategy.h"

namespace octavo::detail {
class FileRows;
}  // namespace octavo::detail

#pragma GCC visibility push(default)
namespace octavo {

/// Rows of inputs and targets, one tensor per input and output of the model; or a dataset of batches.
/// An output with neither a loss nor a metric needs no target. A batch that has enough tensors for a target
/// for every output is read that way.
struct Data {
  Data() = default;
  Data(OneOrMore<Tensor> inputs, OneOrMore<Tensor> targets, Tensor weights = {})
      : x(std::move(inputs.items)), y(std::move(targets.items)), sample_weight(std::move(weights)) {}
  Data(Dataset batches) : dataset(std::move(batches)) {}
  /// `make` gives each replica a dataset of its own batches.
  template <std::invocable<const InputContext&> Make>
  Data(Make make) : datasets_from_function(std::move(make)) {}

  bool empty() const { return x.empty() && !dataset && !datasets_from_function && !files; }

  Tensors x, y;
  Tensor sample_weight;  ///< for each row, or for each of its steps
  std::optional<Dataset> dataset;
  std::function<Dataset(const InputContext&)> datasets_from_function;
  /// Set by `load_data`. The rows are streamed from these files if `x` is empty.
  std::shared_ptr<const detail::FileRows> files;
  /// In place of `sample_weight`: one tensor for each output, undefined where all rows weigh the same.
  Tensors output_sample_weights;
  /// The batches of `dataset` are those of `flatten_batch`, so none has a target that no loss or metric
  /// needs.
  bool has_only_scored_targets = false;
};

struct CompileOptions {
  /// One that already serves another model is replaced by a new one with the same options.
  Optimizer optimizer = "rmsprop";
  OneOrMore<Loss> loss{};  ///< one for all outputs, one each, or some by name: see Loss::on_output
  std::vector<double> loss_weights{};
  std::vector<Metric> metrics{};
  std::vector<Metric> weighted_metrics{};  ///< these alone see the sample weights
  /// Steps per launch. It changes speed only; by default it is chosen from the device and the step's cost.
  std::int64_t steps_per_execution = 0;
  /// Whether to wrap the optimizer in a LossScaleOptimizer if the model computes in float16.
  bool auto_scale_loss = true;
};

struct FitOptions {
  std::int64_t batch_size = 32;  ///< over all replicas; a dataset brings its own
  std::int64_t epochs = 1;
  int verbose = 1;              ///< on stderr: 0 for nothing, 1 for a progress bar, 2 for a line per epoch
  double validation_split = 0;  ///< the share of rows, taken from the end, that is held out
  Data validation_data{};
  /// Reorders the rows for each pass; a dataset is left as it is. By default, unless the model is stateful.
  std::optional<bool> shuffle{};
  Tensor sample_weight{};
  std::int64_t initial_epoch = 0;
  /// By default, one pass. Otherwise each epoch goes on where the last stopped, into a new pass if need be.
  std::int64_t steps_per_epoch = 0;
  std::int64_t validation_steps = 0;  ///< by default, all of the validation data
  /// Weighs each training row by the class of its target. A class that is not listed weighs 1.
  std::map<std::int64_t, double> class_weight{};
  /// Counts the classes in one pass, and weighs them so that each has the same total.
  bool balance_classes = false;
  std::vector<Callback> callbacks{};
  /// The run is saved there as it goes, when it ends, and on Ctrl-C, SIGTERM or SIGHUP. If the folder already
  /// holds a checkpoint of the same run, `fit` goes on from it.
  std::filesystem::path checkpoint_dir{};
  std::int64_t checkpoint_every = 0;  ///< in steps, besides by time
  double checkpoint_seconds = 300;
  bool terminate_on_nan = true;  ///< see Diverged
  /// Serves where there is no `checkpoint_dir`, and only to survive an interruption. It is made when a
  /// checkpoint is due, and the run's checkpoints go once `fit` has finished. Other runs' are passed over.
  std::filesystem::path backup_dir{};
  /// Tells apart the backups of runs that differ where `fit` cannot see it, as in their callbacks.
  std::string backup_key{};
  /// The result replaces the file that the model came from, so a run that is given more epochs starts from
  /// it.
  bool overwrites_model = false;
  std::int64_t validation_batch_size = 0;  ///< by default, `batch_size`
  /// Validates after every so many epochs, or after those that are listed, which count from 1.
  std::variant<std::int64_t, std::vector<std::int64_t>> validation_freq = 1;
};

struct EvaluateOptions {
  std::int64_t batch_size = 32;
  int verbose = 1;
  Tensor sample_weight{};
  std::int64_t steps = 0;
  std::vector<Callback> callbacks{};
};

struct PredictOptions {
  std::int64_t batch_size = 32;
  int verbose = 0;
  std::vector<Callback> callbacks{};
};

/// What `fit` throws once the loss or a weight is not finite. The message names the step.
class Diverged : public Error {
 public:
  using Error::Error;
};

/// What `fit` throws when a signal has stopped it, and its checkpoint is saved.
class Interrupted : public Error {
 public:
  using Error::Error;
};

struct ModelOptions {
  std::string name{};
};

/// A graph of layers that can be trained, saved, and used as a layer itself. Copies refer to the same model.
class Model : public Layer {
 public:
  Model(const OneOrMore<Symbol>& inputs, const OneOrMore<Symbol>& outputs, const ModelOptions& options = {});

  /// In Keras's order, input layers included.
  const std::vector<Layer>& layers() const;
  Layer get_layer(const std::string& name) const;
  const Symbols& inputs() const;
  const Symbols& outputs() const;
  /// The names of the layers that make them.
  std::vector<std::string> input_names() const;
  std::vector<std::string> output_names() const;
  /// Keras's table of layers, shapes and parameter counts.
  std::string summary() const;

  /// That of the scope in which the model was made or last compiled.
  const Strategy& strategy() const;

  void compile(const CompileOptions& options) const;
  /// What `compile` was given, here or before the model was saved.
  const std::optional<CompileOptions>& compile_options() const;
  Optimizer optimizer() const;

  History fit(const OneOrMore<Tensor>& x, const OneOrMore<Tensor>& y, const FitOptions& options = {}) const;
  History fit(const Data& data, const FitOptions& options = {}) const;
  Logs evaluate(const OneOrMore<Tensor>& x, const OneOrMore<Tensor>& y,
                const EvaluateOptions& options = {}) const;
  Logs evaluate(const Data& data, const EvaluateOptions& options = {}) const;
  /// For a model with one output. The result is on the host.
  Tensor predict(const OneOrMore<Tensor>& x, const PredictOptions& options = {}) const;
  /// On one replica of the built-in engine, a single row costs no allocation after the first call, unless
  /// the output is over 64 KB or a convolution is grouped, or both large and strided.
  Tensor predict(const Tensor& x, const PredictOptions& options = {}) const;
  Tensor predict(const Dataset& batches, const PredictOptions& options = {}) const;
  /// One tensor per output. Targets in `data` are ignored.
  Tensors predict_all(const Data& data, const PredictOptions& options = {}) const;

  /// One step, whose logs cover this batch alone. Each batch size is compiled once.
  Logs train_on_batch(const Data& batch, const std::map<std::int64_t, double>& class_weight = {}) const;
  Logs test_on_batch(const Data& batch) const;
  /// One tensor per output, on the host.
  Tensors predict_on_batch(const OneOrMore<Tensor>& x) const;

  /// Replaces what `fit` does with each batch. It is traced, and sees one replica's part. `fit` logs the
  /// compiled loss and metrics as far as the step updates them, and `extra_metrics`.
  using TrainStep = std::function<void(const Model& model, const Data& batch)>;
  void set_train_step(TrainStep step, std::vector<Metric> extra_metrics = {}) const;
  /// For a train step: this replica's share of the compiled loss, which is also added to the logs.
  Tensor compute_loss(const Data& batch, const OneOrMore<Tensor>& y_pred) const;
  void update_metrics(const Data& batch, const OneOrMore<Tensor>& y_pred) const;

  /// A `.keras` file, with the optimizer's state. It is written beside its target and renamed.
  /// Of several processes, all call this and the chief writes.
  void save(const std::filesystem::path& path) const;
  /// A `.weights.h5` file.
  void save_weights(const std::filesystem::path& path) const;
  /// From a `.weights.h5` or `.keras` file. Nothing changes unless every weight fits.
  void load_weights(const std::filesystem::path& path) const;

  /// The model that a layer is, if it is one.
  static std::optional<Model> from_layer(const Layer& layer);

 protected:
  explicit Model(const Layer& network) : Layer(network) {}
};

/// A chain of layers after one input.
class Sequential : public Model {
 public:
  template <std::convertible_to<Layer>... Layers>
  Sequential(const Input& input, Layers... layers)
      : Sequential(input, std::vector<Layer>{Layer(std::move(layers))...}) {}
  Sequential(const Input& input, const std::vector<Layer>& layers, const ModelOptions& options = {});

  /// The model has to be compiled again afterwards.
  void add(const Layer& layer) const;
};

/// Replaces parts of what a file was compiled with. The replaced parts need not be supported.
struct CompileOverrides {
  std::optional<Optimizer> optimizer{};          ///< it starts without the file's state
  std::optional<double> learning_rate{};         ///< the rest of the state stays
  OneOrMore<Loss> loss{};                        ///< this compiles a model that was saved uncompiled
  std::optional<std::vector<Metric>> metrics{};  ///< replaces the weighted metrics too
  std::int64_t steps_per_execution = 0;
};

struct LoadOptions {
  /// Whether to restore the loss, the metrics and the optimizer with its state.
  bool compile = true;
  /// Replaces the file's weights, or supplies them where the file is a `.json` architecture.
  std::filesystem::path weights{};
  CompileOverrides overrides{};
};

/// No code in the file ever runs. Custom classes must have been registered: see `register_class`.
Model load_model(const std::filesystem::path& path, const LoadOptions& options = {});

}  // namespace octavo
#pragma GCC visibility pop
