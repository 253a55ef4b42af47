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
  add_file(app, "--weights", flags.weights, "Take the weights from this .h5 or .keras file");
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
  add_character(app, "--delimiter", source.csv.delimiter, "A table's separator, where it is in doubt");
  add_character(app, "--decimal", source.csv.decimal, "Its decimal mark, '.' or ','");
  app.add_option("--header-line", source.csv.header_line, "The line that names its columns; 0 if none does")
      ->type_name("N");
  app.add_option("--encoding", source.csv.encoding,
                 "The encoding of tables and text files, such as cp1252 (default: UTF-8)")
      ->type_name("NAME");
  CLI::Option* records =
      add_count(app, "--record-bytes", source.record_bytes, "The files hold binary records of this size");
  app.add_option("--header-bytes", source.header_bytes, "Bytes before the first record")
      ->type_name("N")
      ->needs(records);
  app.add_option("--label-bytes", source.label_bytes, "One-byte labels that start a record (default: 1)")
      ->type_name("N")
      ->needs(records);
  app.add_flag("--skip-bad-records", source.skip_bad_records,
               "Drop and count damaged records, rows and images");
}

void add_flags(CLI::App& command, DataOptions& data) {
  CLI::App& app = *command.add_option_group("From records to rows (by default, as the model was trained)");
  add_list(app, "--label", "NAME", "The target's columns or features, or one per output",
           [&data](const auto& names) { data.label = names; });
  add_list(app, "--features", "NAME", "The input's columns or features (default: all others)",
           [&data](const auto& names) { data.features = names; });
  app.add_option("--text", data.text, "A column or feature to turn into word ids")->type_name("NAME");
  app.add_option_function<std::string>(
         "--vocabulary", [&data](const std::string& path) { data.vocabulary = path; },
         "Its words, one on each line, instead of learning them")
      ->type_name("FILE");
  add_choice(app, "--padding", data.padding, {"pre", "post"},
             "The end at which sequences are padded and cut");
  add_count(app, "--sequence-length", data.sequence_length,
            "For a model of any length (default: the longest)");
  app.add_option("--image-folder", data.source.image_folder,
                 "Where a table's relative image paths start (default: the table's folder)")
      ->type_name("DIR");
  app.add_option("--image-size", data.image_size, "For a model of any image size")
      ->type_name("H,W")
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_option_function<std::string>(
         "--scale", [&data](const std::string& text) { data.scale = parse_scale(text); },
         "Multiplies pixels and features, such as 1/255")
      ->type_name("FACTOR");
  app.add_option("--missing", data.missing,
                 "Fill the empty and NA cells of a table's numeric inputs with this")
      ->type_name("mean|median|NUMBER");
  add_count(app, "--window", data.window,
            "Treat the rows as a time series, and make each sample of this many");
  add_count(app, "--horizon", data.horizon,
            "The number of labels after a window that are its target (default: 1)");
  app.add_flag("--stream", data.stream, "Read the files for each pass, even if they would fit in memory");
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
                                       "Rows per step, over all replicas, or auto (default: 32)")
      ->type_name("N")
      ->check((CLI::IsMember({"auto"}) | CLI::Range(1, 2'000'000'000)).description(""));
  add_choice(app, "--precision", flags.precision, {"float32", "mixed_bfloat16", "mixed_float16"},
             "Replaces the layers' dtype policy");
  add_choice(app, "--matmul-precision", flags.matmul_precision, {"fast", "high", "highest"},
             "For float32 products and convolutions (default: fast)");
  app.add_option("--device", flags.device,
                 "auto (the default), cpu, xla-cpu, gpu, tpu, or a worker's grpc://HOST:PORT")
      ->type_name("KIND");
  add_count(app, "--replicas", flags.replicas, "Cores that share each batch (default: all, or 1 on a CPU)");
  add_count(app, "--threads", flags.threads, "Threads of the built-in engine (default: one per core)");
  add_count(app, "--steps-per-execution", flags.steps_per_execution, "Steps per launch (default: automatic)");
  return app;
}

/// For the commands that run steps, as opposed to only compiling them.
void add_running(CLI::App& app, RunFlags& flags) {
  add_file(add_flags(app, flags), "--profile", flags.profile,
           "Write a Chrome trace, and print the time by layer and by kernel");
  app.add_flag("--quiet", flags.quiet, "Show no progress");
}

void add_flags(CLI::App& app, ScoreFlags& flags) {
  add_list(app, "--loss", "LOSS", "Replaces the file's loss: one, one per output, or OUTPUT=NAME",
           [&flags](const auto& names) { flags.losses = names; });
  add_list(app, "--metrics", "METRIC", "Replaces the file's metrics; 'none' removes them",
           [&flags](const auto& names) { flags.metrics = names; });
}

void add_validation(CLI::App& app, TrainCommand& train) {
  CLI::Option* data = add_file(app, "--validation-data", train.validation.path, "Evaluated after each epoch");
  add_file(app, "--validation-targets", train.validation.targets, "As --targets, for --validation-data")
      ->needs(data);
  const auto hold_out = [&train](double share) {
    train.fit.validation_split = train.data.options.validation_split = share;
  };
  app.add_option_function<double>("--validation-split", hold_out,
                                  "Hold out this share of the rows, from the end")
      ->type_name("SHARE")
      ->check(number("at least 0 and less than 1", [](double value) { return value >= 0 && value < 1; }))
      ->excludes(data);
  add_count(app, "--validation-steps", train.fit.validation_steps, "Batches to validate on (default: all)");
}

/// Each use is taken as it comes, since the order of the rules matters.
void add_freezing(CLI::App& app, std::vector<TrainableRule>& rules) {
  for (const bool trainable : {false, true}) {
    app.add_option_function<std::string>(
           trainable ? "--unfreeze" : "--freeze",
           [&rules, trainable](const std::string& pattern) {
             rules.push_back({pattern, trainable});
           },
           trainable ? "Train these layers after all; a later flag overrides an earlier one"
                     : "Keep the weights of layers whose names match, such as 'block[1-3]*'")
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
  CLI::App& app = *command.add_option_group("Watching");
  app.add_option("--monitor", flags.monitor, "What counts as improving (default: val_loss, or else loss)")
      ->type_name("NAME");
  add_choice(app, "--monitor-mode", flags.mode, {"auto", "min", "max"},
             "Whether it should fall or rise (default: as its metric does)");
  app.add_option("--min-delta", flags.min_delta, "The least change that is an improvement")->type_name("X");
  CLI::Option* stopping =
      add_epochs(app, "--early-stopping", flags.early_stopping, "Stop after so many without improvement");
  app.add_flag("--restore-best-weights", flags.restore_best_weights, "End with the best epoch's weights")
      ->needs(stopping);
  CLI::Option* reducing = add_epochs(app, "--reduce-lr", flags.reduce_lr,
                                     "Lower the learning rate after so many without improvement");
  app.add_option("--reduce-lr-factor", flags.plateau.factor, "What it is multiplied by (default: 0.1)")
      ->type_name("X")
      ->needs(reducing);
  add_epochs(app, "--reduce-lr-cooldown", flags.plateau.cooldown, "Not counted after a reduction")
      ->needs(reducing);
  app.add_option("--min-lr", flags.plateau.min_lr, "The rate is not lowered below this")
      ->type_name("RATE")
      ->needs(reducing);
  add_list(app, "--lr-schedule", "EPOCH=RATE", "Rates from these epochs on: such as 1=0.01,10=0.001",
           [&flags](const auto& items) { flags.lr_schedule = items; });
  add_file(app, "--save-best", flags.save_best, "Save the model whenever it has improved");
  add_file(app, "--save-each", flags.save_each,
           "Save it after each epoch, such as '{epoch:02d}-{loss:.2f}.keras'");
  add_file(app, "--csv-log", flags.csv_log, "Write a line of logs for each epoch");
  app.add_option("--tensorboard", flags.tensorboard, "Write TensorBoard's event files")->type_name("DIR");
  add_file(app, "--report", flags.report, "Write an HTML page with curves and a confusion matrix");
  app.add_option("--on-epoch-end", flags.on_epoch_end,
                 "Run this, with $OCTAVO_EPOCH and $OCTAVO_LOGS; status 3 ends training")
      ->type_name("COMMAND");
}

void add_resuming(CLI::App& command, FitOptions& fit) {
  CLI::App& app = *command.add_option_group("Resuming");
  app.add_option("--checkpoint-dir", fit.checkpoint_dir,
                 "Save the run here, and keep it (default: beside --out, until it ends)")
      ->type_name("DIR");
  add_count(app, "--checkpoint-every", fit.checkpoint_every, "Save after so many steps too");
  app.add_option("--checkpoint-seconds", fit.checkpoint_seconds, "The time between saves (default: 300)")
      ->type_name("S")
      ->check(number("positive", [](double value) { return value > 0; }));
}

void add_flags(CLI::App& app, TrainCommand& train) {
  add_flags(app, train.model);
  add_flags(app, train.data);
  add_file(app, "--out", train.out, "The file to write: a .keras model, or .weights.h5 or .h5 weights")
      ->required();
  add_file(app, "--history", train.history, "Write each epoch's logs and seconds as JSON");
  add_count(app, "--epochs", train.fit.epochs, "Epochs to train (default: 1)");
  add_count(app, "--steps-per-epoch", train.fit.steps_per_epoch, "Batches in an epoch (default: one pass)");
  add_validation(app, train);
  app.add_flag_callback(
      "--no-shuffle", [&train] { train.fit.shuffle = false; },
      "Keep the rows in order, as for a stateful model");
  app.add_option("--seed", train.seed, "Makes the run repeatable")->type_name("N");
  app.add_option("--optimizer", train.optimizer, "Replaces the file's optimizer and its state")
      ->type_name("OPTIMIZER");
  app.add_option("--learning-rate", train.learning_rate, "Replaces the rate; the optimizer's state stays")
      ->type_name("RATE")
      ->check(number("0 or more", [](double value) { return value >= 0 && std::isfinite(value); }));
  add_count(app, "--base-batch-size", train.base_batch_size,
            "Scale the learning rate, which was tuned for this size");
  add_count(app, "--warmup-steps", train.warmup_steps, "Reach the scaled rate over this many steps")
      ->needs("--base-batch-size");
  add_freezing(app, train.freezing);
  add_list(app, "--class-weight", "CLASS=WEIGHT", "Weighs rows by class: such as 0=1,1=5, or balanced",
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
  add_file(app, "--out", predict.out, "The .npz, .npy or .csv file to write (default: CSV on stdout)");
  add_list(app, "--keep", "COLUMN", "Copy these columns, such as an id, into the predictions",
           [&predict](const auto& names) { predict.data.options.keep = names; });
  add_running(app, predict.execution);
  add_flags(app, predict.data.options);
}

void add_flags(CLI::App& app, CompileCommand& compile) {
  add_flags(app, compile.model);
  add_file(app, "--data", compile.data.path, "Gives the shapes that the model leaves open");
  add_file(app, "--targets", compile.data.targets,
           "The targets, if --data holds only inputs: an array file, or a folder of masks or images")
      ->needs("--data");
  add_file(app, "--emit-stablehlo", compile.stablehlo, "Write the step as a StableHLO module");
  app.add_flag("--json", compile.json, "Print one JSON object");
  add_flags(app, compile.scores);
  add_flags(app, compile.execution)
      .add_option("--target", compile.target, "A TPU or GPU that need not be here, such as v5e-8 or h100")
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
  add_file(app, "--out", convert.out, "The shards' name: d.tfrecord gives d-00000-of-00012.tfrecord")
      ->required();
  add_file(app, "--targets", options.targets, "The targets, where DATA holds inputs only");
  app.add_flag_callback(
      "--test-split", [&options] { options.split = Split::test; },
      "Take x_test and y_test, not x_train and y_train");
  add_choice(app, "--compression", options.output.compression, {"gzip", "zlib"}, "Compress each shard");
  app.add_option("--shard-size", options.output.shard_bytes,
                 "Such as 20MB; 0 writes one file (default: 100MB)")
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
                 "Any other host than the default, 127.0.0.1:8470, needs TLS and a token")
      ->type_name("HOST:PORT");
  app.add_option("--device", options.device, "auto (the default), cpu, xla-cpu, gpu or tpu")
      ->type_name("KIND");
  add_count(app, "--replicas", options.replicas, "Cores to serve (default: all, or 1 on a CPU)");
  add_count(app, "--threads", worker.threads, "Threads of the built-in engine (default: one per core)");
  app.add_option("--tls-cert", options.tls_certificate, "The certificate chain, as PEM")->type_name("FILE");
  app.add_option("--tls-key", options.tls_key, "Its private key, as PEM")->type_name("FILE");
  add_file(app, "--token-file", worker.token_file,
           "What clients must present (default: $OCTAVO_WORKER_TOKEN)");
  app.add_option("--client-memory", options.client_memory_bytes,
                 "For each client, such as 8GB (default: all there is)")
      ->type_name("SIZE")
      ->transform(CLI::AsSizeValue(false).description(""));
  add_count(app, "--max-clients", options.max_clients, "Clients at one time (default: 8)");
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
  add_command<PredictCommand>(app, "predict", "Write a model's outputs for some data");
  add_command<CompileCommand>(app, "compile", "Report a training step's memory and cost, without training");
  add_command<SummaryCommand>(app, "summary", "Print a model's layers, shapes and parameter counts");
  add_command<ConvertCommand>(app, "convert", "Rewrite any readable model as a Keras 3 file");
  CLI::App& data =
      *app.add_subcommand("data", "Look into data files, or convert them")->require_subcommand(1);
  add_command<InspectCommand>(data, "inspect", "Print the fields, shapes and count of any data");
  add_command<ConvertDataCommand>(data, "convert", "Write any data as TFRecord shards");
  add_command<DevicesCommand>(app, "devices", "List the devices found, and how to get the others");
  add_command<WorkerCommand>(app, "worker", "Serve this machine's devices to other machines, over gRPC");
  add_command<CompletionCommand>(app, "completion",
                                 "Print a script with which a shell completes this command");
}

}  // namespace octavo::cli
