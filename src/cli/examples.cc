#include "cli/examples.h"

#include <map>

namespace octavo::cli {

const std::vector<Example>& examples_of(const std::string& path) {
  const Example train{
      "Train on the arrays x and y, on the best device there is",
      "octavo train model.keras --data data.npz --epochs 5 --batch-size 128 --out trained.keras"};
  const Example evaluate{"Print the loss and the metrics", "octavo evaluate trained.keras --data test.npz"};
  const Example inspect{"See each column's type, missing cells and values",
                        "octavo data inspect reviews.csv"};
  const Example shard{"Write arrays as compressed shards",
                      "octavo data convert data.npz --compression gzip --out data.tfrecord"};
  const Example devices{"See what --device can name here", "octavo devices"};
  static const std::map<std::string, std::vector<Example>> all{
      {"octavo", {devices, train, evaluate}},
      {"octavo train",
       {train,
        {"Learn from a table's column of text",
         "octavo train lstm.keras --data reviews.csv --text review --label sentiment --out sentiment.keras"},
        {"Stop when the validation loss stops improving",
         "octavo train model.keras --data data.npz --epochs 100 --out trained.keras \\\n"
         "    --validation-split 0.2 --early-stopping 3 --restore-best-weights"},
        {"Keep the checkpoints, so that the run can be given more epochs later",
         "octavo train model.keras --data data.npz --epochs 50 --checkpoint-dir run --out trained.keras"}}},
      {"octavo evaluate",
       {evaluate,
        {"Measure something else, for a script to read",
         "octavo evaluate trained.keras --data test.npz --metrics mae,mse --json"}}},
      {"octavo predict",
       {{"Write the predictions as an array",
         "octavo predict trained.keras --data test.npz --out predictions.npy"},
        {"Print a class for each line of text", "octavo predict sentiment.keras --data new_reviews.txt"},
        {"Read a table from standard input, and keep one of its columns",
         "octavo predict sentiment.keras --data - --keep review < reviews.csv"}}},
      {"octavo compile",
       {{"See whether a batch size fits here", "octavo compile model.keras --batch-size 1024"},
        {"The same for a TPU that you do not have; it needs libtpu",
         "octavo compile model.keras --batch-size 1024 --target v5e-8"},
        {"Write the training step as XLA gets it", "octavo compile model.keras --emit-stablehlo step.mlir"}}},
      {"octavo summary", {{"Print the table of layers", "octavo summary model.keras"}}},
      {"octavo convert",
       {{"Bring a Keras 2 file up to date", "octavo convert old.h5 --out new.keras"},
        {"Join an architecture and its weights",
         "octavo convert model.json --weights model.weights.h5 --out new.keras"}}},
      {"octavo data", {inspect, shard}},
      {"octavo data inspect",
       {inspect, {"List the arrays, for a script to read", "octavo data inspect data.npz --json"}}},
      {"octavo data convert",
       {shard,
        {"Write a table as one file",
         "octavo data convert reviews.csv --shard-size 0 --out reviews.tfrecord"}}},
      {"octavo devices", {devices}},
      {"octavo worker",
       {{"Serve clients that give --device grpc://localhost:8470, say through an SSH tunnel",
         "octavo worker"},
        {"Serve one client at a time, on a free port that is printed",
         "octavo worker --listen 127.0.0.1:0 --max-clients 1"}}},
      {"octavo completion",
       {{"In bash, or in ~/.bashrc", "source <(octavo completion bash)"},
        {"For zsh, with ~/.zfunc in its fpath",
         "mkdir -p ~/.zfunc && octavo completion zsh > ~/.zfunc/_octavo"},
        {"For fish",
         "mkdir -p ~/.config/fish/conf.d && octavo completion fish > ~/.config/fish/conf.d/octavo.fish"}}}};
  return all.at(path);
}

}  // namespace octavo::cli
