#pragma once

// What a binding for another language needs, to take Keras's arguments and give its results.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "octavo/model.h"

#pragma GCC visibility push(default)
namespace octavo {

/// In the order of `inputs` and `outputs`. They are empty unless Keras made the model from a dict of them.
const std::vector<std::string>& input_keys(const Model& model);
const std::vector<std::string>& output_keys(const Model& model);

/// Whether the model was trained on named columns or fields; see raw_values.h.
bool has_saved_columns(const Model& model);
/// Whether the input is strings, or the model has saved how texts or encoded images become it.
bool takes_raw_strings(const Model& model, std::size_t input);
/// Whether it is an int64 that only lookup and hashing layers read. Its integers may come as decimal strings.
bool takes_wide_integers(const Model& model, std::size_t input);
/// With copies of the strings.
Tensor tensor_of_strings(const Shape& shape, std::span<const std::string_view> strings);

/// The outputs that have a loss or a metric, and so need targets. Before `compile`, all of them.
std::vector<std::size_t> scored_outputs(const Model& model);

/// One batch as a dataset gives it, after checking its arrays against the model. See
/// Data::has_only_scored_targets.
Tensors flatten_batch(const Model& model, const Data& batch, bool with_targets);

/// What `evaluate` logs, or with `training`, `fit`: the loss, each output's if there are several, and the
/// metrics as they were compiled. These are the names of `Logs::results`.
std::vector<std::string> log_names(const Model& model, bool training = false);
/// The variables of the metric behind each of `fit`'s logs. Some metrics make theirs at the first batch.
std::vector<Variables> log_variables(const Model& model);

/// How a callback whose mode is "auto" reads a log such as "val_accuracy": as the model's metric says, or
/// else by the last word of the name. One that says nothing is refused.
bool is_higher_better(const Model& model, const std::string& log_name);

/// In words, what `load_data` does to arrays for this model, such as scaling them. It may be empty.
std::string describe_array_steps(const Model& model);

/// How many of so many rows `fit` trains on, with that `validation_split`.
std::int64_t training_rows(std::int64_t rows, double validation_split);
/// By `validation_freq`. `epoch` counts from 0.
bool validates_after(const FitOptions& options, std::int64_t epoch);

/// As the options say, or else unless the model is stateful, and so hands each row's states to the next
/// batch.
bool shuffles(const Model& model, const FitOptions& options);

/// A model without its weights' values, from the members "config.json" and "octavo/traced.json" of a file.
/// The first also has the key "keras_version", and the second may be empty.
Model parse_model(std::string_view config, std::string_view traced, bool compile);
/// Call it when the weights have their values. A checkpoint is only resumed from the same ones.
void note_starting_weights(const Model& model);
/// For a new copy of the same Keras model: takes over those starting weights, and any saved preprocessing.
void continue_from(const Model& model, const Model& earlier);
/// Whether it is compiled with steps that were traced in Python. Those take a batch's arrays as they come.
bool has_recorded_steps(const Model& model);
/// A traced model's weights and other variables, as its recording numbers them.
Variables recorded_variables(const Model& model);
/// In the order of `optimizer.variables` in the Keras that wrote the model's config. It makes the slots of
/// `trained`, and has none without any.
Variables optimizer_variables(const Model& model, const Variables& trained);
/// Those of the stateful recurrent layers, in the layers' order.
Variables recurrent_states(const Model& model);

/// From the JSON of Keras's `get_compile_config`. It must name a loss.
CompileOptions parse_compile_config(std::string_view json, const Model& model);

/// Whether a layer that Keras has serialized is built in, with all its options.
bool supports_layer(const std::string& json);
/// The same for a loss.
bool supports_loss(const std::string& json);

/// Acts as `set_random_seed` unless that has been called. A resumed run replaces it by its own seed.
void set_default_random_seed(std::uint64_t seed);

/// For a `Dataset::from_generator` that can start a pass over. `fit` reads a batch to check it before any
/// callback runs; from this dataset it reads that batch again, since the callbacks may have changed it.
Dataset steered_by_callbacks(const Dataset& generated);

}  // namespace octavo
#pragma GCC visibility pop
