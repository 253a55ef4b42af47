#pragma once

// One struct for each command: its flags, and `run`.

#include "cli/grammar.h"
#include "cli/options.h"
#include "cli/watching.h"
#include "octavo/fine_tuning.h"
#include "octavo/worker.h"

namespace octavo::cli {

struct TrainCommand {
  ModelFlags model;
  DataFlags data, validation;
  RunFlags execution;
  ScoreFlags scores;
  WatchFlags watching;
  FitOptions fit;
  std::string out, history, optimizer;
  std::vector<std::string> class_weights;
  std::optional<double> learning_rate;
  std::int64_t base_batch_size = 0, warmup_steps = 0;
  std::optional<std::uint64_t> seed;
  std::vector<TrainableRule> freezing;

  void run() const;
};

struct EvaluateCommand {
  ModelFlags model;
  DataFlags data;
  RunFlags execution;
  ScoreFlags scores;
  bool json = false;

  void run() const;
};

struct PredictCommand {
  ModelFlags model;
  DataFlags data;
  RunFlags execution;
  std::string out;

  void run() const;
};

struct CompileCommand {
  ModelFlags model;
  DataFlags data;
  RunFlags execution;
  ScoreFlags scores;
  std::string target, stablehlo;
  bool json = false;

  void run() const;
};

struct SummaryCommand {
  ModelFlags model;

  void run() const;
};

struct ConvertCommand {
  ModelFlags model;
  std::string out;
  bool for_inference = false;

  void run() const;
};

struct InspectCommand {
  std::string path;
  SourceOptions source;
  bool json = false;

  void run() const;
};

struct ConvertDataCommand {
  std::string path, out;
  ConvertOptions options;

  void run() const;
};

struct WorkerCommand {
  WorkerOptions options;
  std::string token_file;
  int threads = 0;

  void run() const;
};

struct DevicesCommand {
  void run() const;
};

struct CompletionCommand {
  std::string shell;
  std::function<Grammar()> grammar;

  void run() const;
};

}  // namespace octavo::cli
