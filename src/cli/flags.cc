#include "cli/flags.h"

#include <CLI/CLI.hpp>
#include <cmath>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/read_grammar.h"

namespace octavo::cli {
namespace {

/// `wanted` completes "must be".
CLI::Validator number(const std::string& wanted, bool (*accepts)(double)) {
  return {[=](const std::string& text) {
            return accepts(std::strtod(text.c_str(), nullptr)) ? "" : "must be " + wanted + ", not " + text;
          },
          ""};
}

template <class Integer>
CLI::Option* add_count(CLI::App& app, const std::string& name, Integer& count, const std::string& help) {
  const auto in_range = [](double value) { return value >= 1 && value <= 2e9; };
  return app.add_option(name, count, help)
      ->type_name("N")
      ->check(number("from 1 to 2,000,000,000", in_range));
}

CLI::Option* add_file(CLI::App& app, const std::string& name, std::string& path, const std::string& help) {
  return app.add_option(name, path, help)->type_name("FILE");
}

/// Values are separated by commas, so that a list never swallows the model's name.
void add_list(CLI::App& app, const std::string& name, const std::string& item, const std::string& help,
              const std::function<void(const std::vector<std::string>&)>& take) {
  app.add_option_function(name, take, help)
      ->type_name(item + ",...")
      ->delimiter(',')
      ->allow_extra_args(false);
}

CLI::Option* add_choice(CLI::App& app, const std::string& name, std::string& chosen,
                        const std::vector<std::string>& choices, const std::string& help) {
  return app.add_option(name, chosen, help)
      ->type_name(join(choices, "|"))
      ->check(CLI::IsMember(choices).description(""));
}

/// A number, or one over another.
double parse_scale(const std::string& text) {
  const std::size_t slash = text.find('/');
  double above = 0, below = 1;
  if (CLI::detail::lexical_cast(text.substr(0, slash), above) &&
      (slash == std::string::npos || CLI::detail::lexical_cast(text.substr(slash + 1), below)) &&
      std::isnormal(above / below))
    return above / below;
  throw CLI::ValidationError("--scale", "must be a number such as 0.5 or 1/255, not " + text);
}

void add_flags(CLI::App& app, ModelFlags& flags) {
  add_file(app, "MODEL", flags.path, "A .keras or .h5 file, or a .json architecture")->required();
  add_file(app, "--weights", flags.weights, "Load the weights from this .h5 or .keras file");
}

constexpr const char* data_help =
    "A file of arrays, a table, TFRecords or text; a quoted pattern; a folder of images or texts; or - for "
    "standard input";

void add_character(CLI::App& app, const std::string& name, char& character, const std::string& help) {
  const auto take = [&character, name](const std::string& text) {
    if (text.size() != 1 && text != "tab" && text != "\\t")
      throw CLI::ValidationError(name, "must be one character, or tab");
    character = text.size() == 1 ? text[0] : '\t';
  };
  app.add_option_function<std::string>(name, take, help)->type_name("CHAR");
}

void add_flags(CLI::App& command, SourceOptions& source) {
  CLI::App& app = *command.add_option_group("Reading files");
  add_character(app, "--delimiter", source.csv.delimiter,
                "The character between a table's columns (default: detected)");
  add_character(app, "--decimal", source.csv.decimal,
                "A table's decimal mark, '.' or ',' (default: detected)");
  app.add_option("--header-line", source.csv.header_line,
                 "The line with a table's column names, or 0 if there is none (default: detected)")
      ->type_name("N");
  app.add_option("--encoding", source.csv.encoding,
                 "The encoding of tables and text files, such as cp1252 (default: UTF-8)")
      ->type_name("NAME");
  CLI::Option* records = add_count(app, "--record-bytes", source.record_bytes,
                                   "Read the files as binary records of this many bytes");
  app.add_option("--header-bytes", source.header_bytes, "The number of bytes before the first record")
      ->type_name("N")
      ->needs(records);
  app.add_option("--label-bytes", source.label_bytes,
                 "The number of one-byte labels at the start of a record (default: 1)")
      ->type_name("N")
      ->needs(records);
  app.add_flag("--skip-bad-records", source.skip_bad_records,
               "Skip the rows, records and images that cannot be read, and count them");
}

void add_flags(CLI::App& command, DataOptions& data) {
  CLI::App& app = *command.add_option_group("Inputs and targets (by default, as the model was trained)");
  add_list(app, "--label", "NAME", "The columns that hold the target, or one column for each output",
           [&data](const auto& names) { data.label = names; });
  add_list(
      app, "--features", "NAME",
      "The columns that feed an input (default: the column with the input's name, or all but the target)",
      [&data](const auto& names) { data.features = names; });
  app.add_option("--text", data.text, "The column of text that feeds the model")->type_name("NAME");
  app.add_option_function<std::string>(
         "--vocabulary", [&data](const std::string& path) { data.vocabulary = path; },
         "Read the text's vocabulary from this file, one word on each line")
      ->type_name("FILE");
  add_choice(app, "--padding", data.padding, {"pre", "post"},
             "Pad and truncate sequences at their start or at their end");
  add_count(app, "--sequence-length", data.sequence_length,
            "The length of the sequences, if the model leaves it open (default: the longest)");
  app.add_option("--image-folder", data.source.image_folder,
                 "Where a table's relative image paths start (default: the table's folder)")
      ->type_name("DIR");
  app.add_option("--image-size", data.image_size,
                 "The height and width of the images, if the model leaves them open")
      ->type_name("H,W")
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_option_function<std::string>(
         "--scale", [&data](const std::string& text) { data.scale = parse_scale(text); },
         "Multiply pixels and numeric inputs by this factor, such as 1/255")
      ->type_name("FACTOR");
  app.add_option("--missing", data.missing,
                 "Fill empty and NA cells with their column's mean or median, or with a number")
      ->type_name("mean|median|NUMBER");
  add_count(app, "--window", data.window,
            "Treat the rows as a time series, in which N successive rows make a sample");
  add_count(app, "--horizon", data.horizon,
            "Take the labels of the N rows after a window as its target (default: 1)");
  app.add_flag("--stream", data.stream,
               "Read the files again in each epoch, even if they would fit in memory");
  add_flags(command, data.source);
}

void add_inputs(CLI::App& app, DataFlags& flags) {
  add_file(app, "--data", flags.path, data_help)->required();
}

void add_flags(CLI::App& app, DataFlags& flags) {
  add_inputs(app, flags);
  add_file(app, "--targets", flags.targets,
           "The targets, if --data holds only inputs: an array file, or a folder of masks or images");
}

CLI::App& add_flags(CLI::App& command, RunFlags& flags) {
  CLI::App& app = *command.add_option_group("Device and batches");
  const auto take_batch_size = [&flags](const std::string& text) {
    flags.batch_size = text == "auto" ? 0 : std::stoll(text);
  };
  app.add_option_function<std::string>("--batch-size", take_batch_size,
                                       "The number of samples in a batch, over all replicas, or auto for the "
                                       "largest that fits (default: 32)")
      ->type_name("N")
      ->check((CLI::IsMember({"auto"}) | CLI::Range(1, 2'000'000'000)).description(""));
  add_choice(app, "--precision", flags.precision, {"float32", "mixed_bfloat16", "mixed_float16"},
             "Replace the layers' dtype policy");
  add_choice(app, "--matmul-precision", flags.matmul_precision, {"fast", "high", "highest"},
             "The precision of float32 matrix products and convolutions (default: fast)");
  app.add_option("--device", flags.device,
                 "auto (the default), cpu, xla-cpu, gpu, tpu, or a worker's grpc://HOST:PORT")
      ->type_name("KIND");
  add_count(app, "--replicas", flags.replicas,
            "The number of devices that share each batch (default: all, or 1 on a CPU)");
  add_count(app, "--threads", flags.threads, "The number of threads on the CPU (default: one per core)");
  add_count(app, "--steps-per-execution", flags.steps_per_execution,
            "The number of batches in each call to the device (default: automatic)");
  return app;
}

/// For the commands that run steps, as opposed to only compiling them.
void add_running(CLI::App& app, RunFlags& flags) {
  add_file(add_flags(app, flags), "--profile", flags.profile,
           "Write a Chrome trace, and print the time by layer and by kernel");
  app.add_flag("--quiet", flags.quiet, "Show no progress");
}

void add_flags(CLI::App& app, ScoreFlags& flags) {
  add_list(app, "--loss", "LOSS", "Replace the model's loss; give one, one for each output, or OUTPUT=LOSS",
           [&flags](const auto& names) { flags.losses = names; });
  add_list(app, "--metrics", "METRIC", "Replace the model's metrics, or remove them with 'none'",
           [&flags](const auto& names) { flags.metrics = names; });
}

void add_validation(CLI::App& app, TrainCommand& train) {
  CLI::Option* data = add_file(app, "--validation-data", train.validation.path,
                               "Evaluate the model on this data after each epoch");
  add_file(app, "--validation-targets", train.validation.targets,
           "The targets, if the validation data holds only inputs")
      ->needs(data);
  const auto hold_out = [&train](double share) {
    train.fit.validation_split = train.data.options.validation_split = share;
  };
  app.add_option_function<double>("--validation-split", hold_out,
                                  "Validate on this fraction of the samples, taken from the end")
      ->type_name("FRACTION")
      ->check(number("at least 0 and less than 1", [](double value) { return value >= 0 && value < 1; }))
      ->excludes(data);
  add_count(app, "--validation-steps", train.fit.validation_steps,
            "The number of batches to validate on (default: all)");
}

/// Each use is taken as it comes, since the order of the rules matters.
void add_freezing(CLI::App& app, std::vector<TrainableRule>& rules) {
  for (const bool trainable : {false, true}) {
    app.add_option_function<std::string>(
           trainable ? "--unfreeze" : "--freeze",
           [&rules, trainable](const std::string& pattern) {
             rules.push_back({pattern, trainable});
           },
           trainable ? "Make the layers whose names match trainable; a later flag overrides an earlier one"
                     : "Freeze the layers whose names match a pattern, such as 'block[1-3]*'")
        ->type_name("PATTERN")
        ->trigger_on_parse();
  }
}

template <class Integer>
CLI::Option* add_epochs(CLI::App& app, const std::string& name, Integer& count, const std::string& help) {
  return app.add_option(name, count, help)->type_name("EPOCHS")->check(number("0 or more", [](double value) {
    return value >= 0;
  }));
}

void add_flags(CLI::App& command, WatchFlags& flags) {
  CLI::App& app = *command.add_option_group("Callbacks");
  app.add_option("--monitor", flags.monitor,
                 "The metric that the callbacks monitor (default: val_loss, or else loss)")
      ->type_name("NAME");
  add_choice(app, "--monitor-mode", flags.mode, {"auto", "min", "max"},
             "Whether the monitored metric should fall or rise (default: auto)");
  app.add_option("--min-delta", flags.min_delta, "The smallest change that counts as an improvement")
      ->type_name("X");
  CLI::Option* stopping = add_epochs(app, "--early-stopping", flags.early_stopping,
                                     "Stop after this many epochs without improvement");
  app.add_flag("--restore-best-weights", flags.restore_best_weights,
               "Restore the weights of the best epoch at the end")
      ->needs(stopping);
  CLI::Option* reducing = add_epochs(app, "--reduce-lr", flags.reduce_lr,
                                     "Reduce the learning rate after this many epochs without improvement");
  app.add_option("--reduce-lr-factor", flags.plateau.factor,
                 "The factor by which the learning rate is reduced (default: 0.1)")
      ->type_name("X")
      ->needs(reducing);
  add_epochs(app, "--reduce-lr-cooldown", flags.plateau.cooldown,
             "The number of epochs to wait after a reduction")
      ->needs(reducing);
  app.add_option("--min-lr", flags.plateau.min_lr, "The lower bound on the learning rate")
      ->type_name("RATE")
      ->needs(reducing);
  add_list(app, "--lr-schedule", "EPOCH=RATE",
           "Set the learning rate from these epochs on, such as 1=0.01,10=0.001",
           [&flags](const auto& items) { flags.lr_schedule = items; });
  add_file(app, "--save-best", flags.save_best, "Save the model whenever the monitored metric improves");
  add_file(app, "--save-each", flags.save_each,
           "Save the model after each epoch, under a name such as '{epoch:02d}-{loss:.2f}.keras'");
  add_file(app, "--csv-log", flags.csv_log, "Write each epoch's loss and metrics as a row of a CSV file");
  app.add_option("--tensorboard", flags.tensorboard, "Write TensorBoard's event files")->type_name("DIR");
  add_file(app, "--report", flags.report, "Write an HTML page with curves and a confusion matrix");
  app.add_option("--on-epoch-end", flags.on_epoch_end,
                 "Run this shell command after each epoch, with $OCTAVO_EPOCH and $OCTAVO_LOGS set; exit "
                 "status 3 stops the training")
      ->type_name("COMMAND");
}

void add_resuming(CLI::App& command, FitOptions& fit) {
  CLI::App& app = *command.add_option_group("Resuming");
  app.add_option("--checkpoint-dir", fit.checkpoint_dir,
                 "Keep checkpoints in this folder (default: beside --out, until training ends)")
      ->type_name("DIR");
  add_count(app, "--checkpoint-every", fit.checkpoint_every, "Also save a checkpoint after every N batches");
  app.add_option("--checkpoint-seconds", fit.checkpoint_seconds,
                 "The number of seconds between checkpoints (default: 300)")
      ->type_name("S")
      ->check(number("positive", [](double value) { return value > 0; }));
}

void add_flags(CLI::App& app, TrainCommand& train) {
  add_flags(app, train.model);
  add_flags(app, train.data);
  add_file(app, "--out", train.out, "The file to write: a .keras model, or .weights.h5 or .h5 weights")
      ->required();
  add_file(app, "--history", train.history, "Write each epoch's loss, metrics and duration as JSON");
  add_count(app, "--epochs", train.fit.epochs, "The number of epochs to train (default: 1)");
  add_count(app, "--steps-per-epoch", train.fit.steps_per_epoch,
            "The number of batches in an epoch (default: one pass over the data)");
  add_validation(app, train);
  app.add_flag_callback(
      "--no-shuffle", [&train] { train.fit.shuffle = false; }, "Keep the samples in their order");
  app.add_option("--seed", train.seed, "Set the random seed, which makes the run repeatable")->type_name("N");
  app.add_option("--optimizer", train.optimizer, "Replace the model's optimizer and its state")
      ->type_name("OPTIMIZER");
  app.add_option("--learning-rate", train.learning_rate,
                 "Replace the learning rate, and keep the optimizer's state")
      ->type_name("RATE")
      ->check(number("0 or more", [](double value) { return value >= 0 && std::isfinite(value); }));
  add_count(app, "--base-batch-size", train.base_batch_size,
            "Scale the learning rate from this batch size, for which it was tuned, to --batch-size");
  add_count(app, "--warmup-steps", train.warmup_steps,
            "Reach the scaled learning rate over this many batches")
      ->needs("--base-batch-size");
  add_freezing(app, train.freezing);
  add_list(app, "--class-weight", "CLASS=WEIGHT",
           "Weight the loss by class, such as 0=1,1=5, or give 'balanced'",
           [&train](const auto& items) { train.class_weights = items; });
  add_flags(app, train.scores);
  add_running(app, train.execution);
  add_flags(app, train.watching);
  add_resuming(app, train.fit);
  add_flags(app, train.data.options);
}

void add_flags(CLI::App& app, EvaluateCommand& evaluate) {
  add_flags(app, evaluate.model);
  add_flags(app, evaluate.data);
  app.add_flag("--json", evaluate.json, "Print one JSON object");
  add_flags(app, evaluate.scores);
  add_running(app, evaluate.execution);
  add_flags(app, evaluate.data.options);
}

void add_flags(CLI::App& app, PredictCommand& predict) {
  add_flags(app, predict.model);
  add_inputs(app, predict.data);
  add_file(app, "--out", predict.out,
           "The .npz, .npy or .csv file to write (default: CSV on standard output)");
  add_list(app, "--keep", "COLUMN", "Copy these columns, such as an id, into the predictions",
           [&predict](const auto& names) { predict.data.options.keep = names; });
  add_running(app, predict.execution);
  add_flags(app, predict.data.options);
}

void add_flags(CLI::App& app, CompileCommand& compile) {
  add_flags(app, compile.model);
  add_file(app, "--data", compile.data.path, "Take the shapes that the model leaves open from this data");
  add_file(app, "--targets", compile.data.targets,
           "The targets, if --data holds only inputs: an array file, or a folder of masks or images")
      ->needs("--data");
  add_file(app, "--emit-stablehlo", compile.stablehlo, "Write the step as a StableHLO module");
  app.add_flag("--json", compile.json, "Print one JSON object");
  add_flags(app, compile.scores);
  add_flags(app, compile.execution)
      .add_option("--target", compile.target,
                  "Compile for a TPU or GPU that this machine need not have, such as v5e-8 or h100")
      ->type_name("NAME")
      ->excludes("--device");
  add_flags(app, compile.data.options);
}

void add_flags(CLI::App& app, InspectCommand& inspect) {
  add_file(app, "DATA", inspect.path, data_help)->required();
  app.add_flag("--json", inspect.json, "Print one JSON object");
  add_flags(app, inspect.source);
}

void add_flags(CLI::App& app, ConvertDataCommand& convert) {
  ConvertOptions& options = convert.options;
  add_file(app, "DATA", convert.path, data_help)->required();
  add_file(app, "--out", convert.out,
           "The name of the shards; d.tfrecord gives files such as d-00000-of-00012.tfrecord")
      ->required();
  add_file(app, "--targets", options.targets, "The targets, if DATA holds only inputs");
  app.add_flag_callback(
      "--test-split", [&options] { options.split = Split::test; },
      "Convert x_test and y_test instead of x_train and y_train");
  add_choice(app, "--compression", options.output.compression, {"gzip", "zlib"}, "Compress each shard");
  app.add_option("--shard-size", options.output.shard_bytes,
                 "The size of a shard, such as 20MB, or 0 for one file (default: 100MB)")
      ->type_name("SIZE")
      ->transform(CLI::AsSizeValue(false).description(""));
  add_flags(app, options.source);
}

void add_flags(CLI::App& app, ConvertCommand& convert) {
  add_flags(app, convert.model);
  add_file(app, "--out", convert.out, "The file to write: a .keras model, or .weights.h5 or .h5 weights")
      ->required();
  app.add_flag("--for-inference", convert.for_inference,
               "Leave out the optimizer's state, which only training needs");
}

void add_flags(CLI::App& app, WorkerCommand& worker) {
  WorkerOptions& options = worker.options;
  app.add_option("--listen", options.address,
                 "The address to listen on (default: 127.0.0.1:8470); one that other machines can reach "
                 "needs TLS and a token")
      ->type_name("HOST:PORT");
  app.add_option("--device", options.device, "auto (the default), cpu, xla-cpu, gpu or tpu")
      ->type_name("KIND");
  add_count(app, "--replicas", options.replicas,
            "The number of devices to serve (default: all, or 1 on a CPU)");
  add_count(app, "--threads", worker.threads, "The number of threads on the CPU (default: one per core)");
  app.add_option("--tls-cert", options.tls_certificate, "The TLS certificate chain, as a PEM file")
      ->type_name("FILE");
  app.add_option("--tls-key", options.tls_key, "The certificate's private key, as a PEM file")
      ->type_name("FILE");
  add_file(app, "--token-file", worker.token_file,
           "A file with the token that clients must present (default: $OCTAVO_WORKER_TOKEN)");
  app.add_option("--client-memory", options.client_memory_bytes,
                 "The memory that each client may use, such as 8GB (default: all of it)")
      ->type_name("SIZE")
      ->transform(CLI::AsSizeValue(false).description(""));
  add_count(app, "--max-clients", options.max_clients, "The most clients to serve at one time (default: 8)");
}

void add_flags(CLI::App& app, SummaryCommand& summary) { add_flags(app, summary.model); }
void add_flags(CLI::App& /*app*/, DevicesCommand& /*devices*/) {}

void add_flags(CLI::App& app, CompletionCommand& completion) {
  add_choice(app, "SHELL", completion.shell, {"bash", "zsh", "fish"}, "The shell that will read the script")
      ->required();
  completion.grammar = [&app] { return grammar_of(*app.get_parent()); };
}

template <class Command>
void add_command(CLI::App& app, const std::string& name, const std::string& help) {
  const auto command = std::make_shared<Command>();
  add_flags(*app.add_subcommand(name, help)->callback([command] { command->run(); }), *command);
}

}  // namespace

void add_commands(CLI::App& app) {
  add_command<TrainCommand>(app, "train", "Train a model and save it");
  add_command<EvaluateCommand>(app, "evaluate", "Print a model's loss and metrics on some data");
  add_command<PredictCommand>(app, "predict", "Write a model's predictions for some data");
  add_command<CompileCommand>(app, "compile", "Report a training step's memory and cost, without training");
  add_command<SummaryCommand>(app, "summary", "Print a model's layers, shapes and parameter counts");
  add_command<ConvertCommand>(app, "convert", "Convert a model to a .keras file, or write its weights");
  CLI::App& data = *app.add_subcommand("data", "Inspect or convert data files")->require_subcommand(1);
  add_command<InspectCommand>(data, "inspect",
                              "Describe a table's columns, or the fields and shapes of other data");
  add_command<ConvertDataCommand>(data, "convert", "Convert data to TFRecord shards");
  add_command<DevicesCommand>(app, "devices", "List the devices found, and how to get the others");
  add_command<WorkerCommand>(app, "worker", "Serve this machine's devices to other machines, over gRPC");
  add_command<CompletionCommand>(app, "completion", "Print a tab-completion script for bash, zsh or fish");
}

}  // namespace octavo::cli
