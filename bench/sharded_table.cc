// Shows that a step's time does not grow with a sharded table: sharded_table [DEVICE [REPLICAS]].

#include <octavo/octavo.h>

#include <algorithm>
#include <cstdio>
#include <random>

namespace ov = octavo;

namespace {

constexpr std::int64_t batch_size = 1024, steps = 100, ids_per_row = 8, width = 32;

ov::Data uniform_lookups(std::int64_t table_rows) {
  std::mt19937 random(1);
  std::vector<std::int32_t> ids(steps * batch_size * ids_per_row);
  for (std::int32_t& id : ids) id = static_cast<std::int32_t>(random() % table_rows);
  std::vector<float> labels(steps * batch_size);
  for (float& label : labels) label = static_cast<float>(random() % 2);
  return {ov::Tensor(ids, {steps * batch_size, ids_per_row}), ov::Tensor(labels, {steps * batch_size, 1})};
}

struct Result {
  double step_seconds;
  std::int64_t bytes_per_replica;
  ov::Tensor table;
};

Result train(const ov::Strategy& strategy, std::int64_t table_rows) {
  const auto scope = strategy.scope();
  ov::set_random_seed(1);
  const ov::Sequential model{ov::Input({ids_per_row}, ov::int32),
                             ov::ShardedEmbedding(table_rows, width, {.combiner = "mean"}),
                             ov::Dense(64, {.activation = "relu"}), ov::Dense(1, {.activation = "sigmoid"})};
  model.compile({.optimizer = ov::Adagrad({.learning_rate = 0.5}), .loss = "binary_crossentropy"});
  std::vector<double> seconds =
      model.fit(uniform_lookups(table_rows), {.batch_size = batch_size, .epochs = 5, .verbose = 0}).seconds;
  std::ranges::sort(seconds);
  return {seconds[2] / steps, ov::estimate_step(model, {.batch_size = batch_size}).peak_bytes.value(),
          model.get_weights()[0].to(ov::Device())};
}

}  // namespace

int main(int argc, char** argv) try {
  const auto strategy =
      ov::Strategy::connect(argc > 1 ? argv[1] : "auto", {.replicas = argc > 2 ? std::stoi(argv[2]) : 8});
  for (const std::int64_t rows : {100'000, 10'000'000}) {
    const Result sharded = train(strategy, rows), whole = train(ov::Strategy(), rows);
    std::printf(
        "%8ld rows: %.2f ms a step, %.0f MB on each replica of %.0f MB unsharded, weights within %.1e\n",
        rows, sharded.step_seconds * 1e3, static_cast<double>(sharded.bytes_per_replica) / 1e6,
        static_cast<double>(whole.bytes_per_replica) / 1e6,
        ov::max(ov::abs(sharded.table - whole.table)).item());
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
