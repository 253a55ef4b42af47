// octavo._core: the library's calls as they are. The Python files beside it turn Keras's arguments into
// these.

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "hooks.h"
#include "in_library.h"
#include "octavo/callbacks.h"
#include "octavo/cluster.h"
#include "octavo/estimate.h"
#include "octavo/interop.h"
#include "octavo/precision.h"
#include "octavo/profiler.h"
#include "octavo/random.h"
#include "octavo/raw_values.h"

namespace octavo::python {
namespace {

namespace nb = nanobind;
using Path = std::filesystem::path;
using Released = nb::call_guard<InLibrary>;

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  // Unlike PyErr_SetString, this takes text that is not UTF-8.
  const auto raise = [](PyObject* type, const Error& error) { PyErr_Format(type, "%s", error.what()); };
  try {
    std::rethrow_exception(thrown);
  } catch (const InvalidInput& error) {
    raise(PyExc_ValueError, error);
  } catch (const OutOfMemory& error) {
    raise(PyExc_MemoryError, error);
  } catch (const Diverged& error) {
    raise(PyExc_FloatingPointError, error);
  } catch (const Interrupted& error) {
    raise(PyExc_KeyboardInterrupt, error);
  } catch (const Error& error) {
    raise(PyExc_RuntimeError, error);
  }
}

Data from_arrays(const Tensors& x, const Tensors& y, const Tensors& sample_weights) {
  Data data(x, y);
  if (sample_weights.size() == 1) {
    data.sample_weight = sample_weights[0];
  } else {
    data.output_sample_weights = sample_weights;
  }
  return data;
}

using NextBatch = std::function<std::optional<Data>()>;

/// `start` gets a seed that depends on the pass alone, so that a resumed run sees the same order.
Data from_batches(const Model& model, const std::function<NextBatch(std::int64_t seed)>& start,
                  std::optional<std::int64_t> count, bool with_targets, bool is_steered) {
  const auto start_pass = [=]() -> Dataset::Generator {
    const NextBatch next = start(static_cast<std::int64_t>(random_uniform({}).item() * 0x1p24));
    return [=]() -> std::optional<Tensors> {
      const std::optional<Data> batch = next();
      return batch ? std::optional(flatten_batch(model, *batch, with_targets)) : std::nullopt;
    };
  };
  const Dataset batches = Dataset::from_generator(start_pass, count.value_or(Dataset::unknown));
  Data data(is_steered ? steered_by_callbacks(batches) : batches);
  data.has_only_scored_targets = true;
  return data;
}

void bind_data(nb::module_& module) {
  nb::class_<Data>(module, "Data")
      .def_static("from_arrays", from_arrays)
      .def_static("from_batches", from_batches);
  nb::class_<FitOptions>(module, "FitOptions")
      .def(nb::init<>())
      .def_rw("batch_size", &FitOptions::batch_size)
      .def_rw("epochs", &FitOptions::epochs)
      .def_rw("verbose", &FitOptions::verbose)
      .def_rw("validation_data", &FitOptions::validation_data)
      .def_rw("validation_split", &FitOptions::validation_split)
      .def_rw("validation_batch_size", &FitOptions::validation_batch_size)
      .def_rw("validation_freq", &FitOptions::validation_freq)
      .def_rw("shuffle", &FitOptions::shuffle)
      .def_rw("initial_epoch", &FitOptions::initial_epoch)
      .def_rw("steps_per_epoch", &FitOptions::steps_per_epoch)
      .def_rw("validation_steps", &FitOptions::validation_steps)
      .def_rw("class_weight", &FitOptions::class_weight)
      .def_rw("balance_classes", &FitOptions::balance_classes)
      .def_rw("checkpoint_dir", &FitOptions::checkpoint_dir)
      .def_rw("checkpoint_every", &FitOptions::checkpoint_every)
      .def_rw("checkpoint_seconds", &FitOptions::checkpoint_seconds)
      .def_rw("terminate_on_nan", &FitOptions::terminate_on_nan)
      .def("validates_after", validates_after)
      .def("has_checkpoints", [](const FitOptions& options) { return !options.checkpoint_dir.empty(); });
}

Tensors on_host(Tensors tensors) {
  for (Tensor& tensor : tensors) tensor = tensor.to(Device());
  return tensors;
}

std::vector<Shape> shapes_of(const Symbols& symbols) {
  std::vector<Shape> shapes;
  for (const Symbol& symbol : symbols) shapes.push_back(symbol.shape());
  return shapes;
}

void fit(const Model& model, const Data& data, const FitOptions& given, nb::handle hooks,
         const Events& events, const std::vector<Path>& tensorboard_dirs, const std::vector<Path>& reports) {
  FitOptions options = given;
  options.callbacks = {forward_to(hooks, events)};
  for (const Path& folder : tensorboard_dirs) options.callbacks.push_back(TensorBoard(folder));
  for (const Path& page : reports) options.callbacks.push_back(HtmlReport(page));
  model.fit(data, options);
}

std::map<std::string, LogValue> evaluate(const Model& model, const Data& data, std::int64_t batch_size,
                                         int verbose, std::int64_t steps, nb::handle hooks,
                                         const Events& events) {
  return model
      .evaluate(data, {.batch_size = batch_size,
                       .verbose = verbose,
                       .steps = steps,
                       .callbacks = {forward_to(hooks, events)}})
      .results();
}

std::vector<UnsharedTensor> predict(const Model& model, const Data& data, std::int64_t batch_size,
                                    int verbose, nb::handle hooks, const Events& events) {
  const Tensors outputs = model.predict_all(
      data, {.batch_size = batch_size, .verbose = verbose, .callbacks = {forward_to(hooks, events)}});
  std::vector<UnsharedTensor> unshared;
  for (const Tensor& output : outputs) unshared.push_back({output});
  return unshared;
}

void compile(const Model& model, const std::string& json) {
  model.compile(parse_compile_config(json, model));
}

void set_steps_per_execution(const Model& model, std::int64_t steps) {
  CompileOptions options = model.compile_options().value();
  options.steps_per_execution = steps;
  model.compile(options);
}

void exclude_from_weight_decay(const Model& model, const std::vector<std::size_t>& indices) {
  const Variables weights = model.weights();
  WeightDecayExclusions exclusions;
  for (const std::size_t index : indices) exclusions.var_list.push_back(weights.at(index));
  model.optimizer().exclude_from_weight_decay(exclusions);
}

void bind_model(nb::module_& module) {
  using M = const Model&;
  nb::class_<Model>(module, "Model")
      .def("name", [](M model) { return model.name(); })
      .def("summary", &Model::summary, Released())
      .def("count_params", [](M model) { return model.count_params(); })
      .def("devices", [](M model) { return model.strategy().devices(); })
      .def("input_names", &Model::input_names)
      .def("output_names", &Model::output_names)
      .def("input_keys", input_keys)
      .def("output_keys", output_keys)
      .def("has_saved_columns", has_saved_columns)
      .def("takes_floats",
           [](M model, std::size_t input) { return is_floating(model.inputs().at(input).dtype()); })
      .def("takes_raw_strings", takes_raw_strings)
      .def("takes_wide_integers", takes_wide_integers)
      .def("input_columns", input_columns)
      .def("input_from_columns", input_from_columns, Released())
      .def("input_shapes", [](M model) { return shapes_of(model.inputs()); })
      .def("output_shapes", [](M model) { return shapes_of(model.outputs()); })
      .def("scored_outputs", scored_outputs)
      .def("log_names", log_names, Released())
      .def("log_variables", log_variables)
      .def("has_recorded_steps", has_recorded_steps)
      .def("recorded_variables", recorded_variables)
      .def("optimizer_variables", optimizer_variables, Released())
      .def("recurrent_states", recurrent_states)
      .def("note_starting_weights", note_starting_weights, Released())
      .def("weights", [](M model) { return model.weights(); })
      .def(
          "get_weights", [](M model) { return on_host(model.get_weights()); }, Released())
      .def(
          "set_weights", [](M model, const Tensors& values) { model.set_weights(values); }, Released())
      .def(
          "reset_state", [](M model) { model.reset_state(); }, Released())
      .def("is_compiled", [](M model) { return model.compile_options().has_value(); })
      .def("compile", compile, Released())

      .def("set_steps_per_execution", set_steps_per_execution, Released())
      .def("optimizer", &Model::optimizer)
      .def("exclude_from_weight_decay", exclude_from_weight_decay, Released())
      .def("continue_from", continue_from)
      .def("fit", fit, Released())
      .def("evaluate", evaluate, Released())
      .def("predict", predict, Released())
      .def(
          "train_on_batch",
          [](M model, const Data& batch, const std::map<std::int64_t, double>& class_weight) {
            return model.train_on_batch(batch, class_weight).results();
          },
          Released())
      .def(
          "test_on_batch", [](M model, const Data& batch) { return model.test_on_batch(batch).results(); },
          Released())
      .def(
          "predict_on_batch", [](M model, const Tensors& x) { return model.predict_on_batch(x); }, Released())
      .def("save", &Model::save, Released())
      .def("save_weights", &Model::save_weights, Released())
      .def("load_weights", &Model::load_weights, Released());

  module.def("supports_layer", supports_layer);
  module.def("supports_loss", supports_loss);
  module.def(
      "parse_model",
      [](const std::string& config, const std::string& traced, bool compile, const Strategy& strategy) {
        const auto scope = strategy.scope();
        return parse_model(config, traced, compile);
      },
      Released());
  module.def(
      "load_model",
      [](const Path& path, bool compile, const Strategy& strategy) {
        const auto scope = strategy.scope();
        return load_model(path, {.compile = compile});
      },
      Released());
}

void bind_estimate(nb::module_& module) {
  nb::class_<StepEstimate>(module, "StepEstimate")
      .def_ro("target", &StepEstimate::target)
      .def_ro("replicas", &StepEstimate::replicas)
      .def_ro("steps_per_execution", &StepEstimate::steps_per_execution)
      .def_ro("flops", &StepEstimate::flops)
      .def_ro("peak_bytes", &StepEstimate::peak_bytes)
      .def_ro("bytes_accessed", &StepEstimate::bytes_accessed)
      .def_ro("device_bytes", &StepEstimate::device_bytes)
      .def_ro("fits", &StepEstimate::fits)
      .def_ro("advice", &StepEstimate::advice);
  module.def(
      "estimate_step",
      [](const Model& model, std::int64_t batch_size, const std::string& target, bool training,
         const Data& like) {
        return estimate_step(
            model, {.batch_size = batch_size, .target = target, .training = training, .like = like});
      },
      Released());
}

/// Python cannot say when an object is destroyed, which is what stops a profiler.
struct Profiling {
  std::string finish(const std::optional<Path>& trace) {
    const std::unique_ptr<Profiler> stopping = std::move(profiler);
    if (trace) stopping->save_trace(*trace);
    return stopping->summary();
  }
  std::unique_ptr<Profiler> profiler = std::make_unique<Profiler>();
};

void bind_profiler(nb::module_& module) {
  nb::class_<Profiling>(module, "Profiling")
      .def(nb::init<>())
      .def("finish", &Profiling::finish, nb::arg().none());
}

void bind_parts(nb::module_& module) {
  nb::class_<Variable>(module, "Variable")
      .def("name", &Variable::name)
      .def("trainable", &Variable::trainable)
      .def("shape", &Variable::shape)
      .def("is_floating", [](const Variable& variable) { return is_floating(variable.dtype()); })
      .def("assignment_count", &Variable::assignment_count)
      .def(
          "value", [](const Variable& variable) { return variable.value().to(Device()); }, Released())
      .def("assign", &Variable::assign, Released())
      .def(
          "assign_from",
          [](const Variable& variable, const Variable& other) { variable.assign(other.value()); },
          Released());
  using O = const Optimizer&;
  nb::class_<Optimizer>(module, "Optimizer")
      .def("class_name", [](O optimizer) { return optimizer.class_name(); })
      .def("built", &Optimizer::built, Released())
      .def("has_dynamic_scale", &Optimizer::has_dynamic_scale)
      .def("has_schedule",
           [](O optimizer) { return optimizer.definition().learning_rate.schedule != nullptr; })
      .def(
          "iterations", [](O optimizer) { return optimizer.iterations().value().item<std::int32_t>(); },
          Released())
      .def("accumulation_steps",
           [](O optimizer) { return optimizer.definition().gradient_accumulation_steps.value_or(1); })
      .def(
          "learning_rate", [](O optimizer) { return optimizer.learning_rate().item(); }, Released())
      .def(
          "set_learning_rate", [](O optimizer, double rate) { optimizer.set_learning_rate(rate); },
          Released());
}

void bind_settings(nb::module_& module) {
  nb::enum_<Display>(module, "Display")
      .value("log", Display::log)
      .value("notebook", Display::notebook)
      .value("terminal", Display::terminal);
  nb::enum_<MatmulPrecision>(module, "MatmulPrecision")
      .value("fast", MatmulPrecision::fast)
      .value("high", MatmulPrecision::high)
      .value("highest", MatmulPrecision::highest);
  nb::class_<Device>(module, "Device").def("name", &Device::name);
  nb::class_<Strategy>(module, "Strategy")
      .def_static(
          "connect",
          [](const std::string& device, int replicas) {
            return Strategy::connect(device, {.replicas = replicas});
          },
          Released());
  nb::class_<DeviceKindReport>(module, "DeviceKindReport")
      .def_ro("kind", &DeviceKindReport::kind)
      .def_ro("devices", &DeviceKindReport::devices)
      .def_ro("note", &DeviceKindReport::note);
  module.attr("version") = OCTAVO_VERSION;
  module.def("survey_devices", survey_devices, Released());
  module.def("set_random_seed", set_random_seed, Released());
  module.def("set_default_random_seed", set_default_random_seed, Released());
  module.def("set_thread_count", set_thread_count);
  module.def("set_matmul_precision", set_matmul_precision);
  module.def("is_higher_better", is_higher_better);
  module.def("shuffles", shuffles);
  module.def("describe_array_steps", describe_array_steps);
  module.def("training_rows", training_rows);
}

}  // namespace
}  // namespace octavo::python

NB_MODULE(_core, module) {
  using namespace octavo::python;
  nanobind::set_leak_warnings(false);  // notebooks and daemon threads keep models until the process ends
  nanobind::register_exception_translator(translate);
  bind_settings(module);
  bind_data(module);
  bind_parts(module);
  bind_model(module);
  bind_estimate(module);
  bind_profiler(module);
}
