// Predicts whether a user will like an item from the items that they liked before. The table of items is
// sharded over the replicas, so it may be larger than one of them, and a step touches only the rows it uses.

#include <random>

#include "support/example.h"

namespace ov = octavo;

constexpr int catalogue = 1'000'000, genres = 20, longest_history = 8;

/// Made-up users, each of whom likes one genre. A few items get most of the attention, as in real logs.
ov::Data interactions(std::int64_t count) {
  std::mt19937 random(1);
  std::geometric_distribution rank(0.01);
  const auto item_of = [&](unsigned genre) {
    return static_cast<int>((rank(random) * genres + genre) * 7919LL % catalogue);
  };
  std::vector<std::int32_t> liked, row_splits{0}, offered;
  std::vector<float> clicked;
  for (std::int64_t user = 0; user < count; ++user) {
    const unsigned taste = random() % genres, genre = random() % 2 == 0 ? taste : random() % genres;
    for (unsigned left = 1 + random() % longest_history; left > 0; --left) liked.push_back(item_of(taste));
    row_splits.push_back(static_cast<int>(liked.size()));
    offered.push_back(item_of(genre));
    clicked.push_back(genre == taste ? 1 : 0);
  }
  const ov::IdBags history =
      ov::bags_from_ragged({liked, {std::ssize(liked)}}, {row_splits, {count + 1}}, {}, longest_history);
  return {{history.ids, ov::Tensor(offered, {count, 1})}, ov::Tensor(clicked, {count, 1})};
}

void train(const example::Settings& settings) {
  const auto scope = settings.connect().scope();
  const ov::Input history({longest_history}, ov::int32), offer({1}, ov::int32);
  const ov::ShardedEmbedding items(catalogue, 16, {.combiner = "mean"});
  const ov::Symbol affinity = ov::Dot(1)({items(history), items(offer)});
  const ov::Model model({history, offer},
                        ov::Dense(1, {.activation = "sigmoid", .kernel_initializer = "ones"})(affinity));
  model.compile(
      {.optimizer = ov::Adam({.learning_rate = 0.01}), .loss = "binary_crossentropy", .metrics = {"auc"}});
  model.fit(interactions(settings.rows > 0 ? settings.rows : 500'000),
            {.batch_size = 1024,
             .epochs = settings.epochs_or(5),
             .validation_split = 0.1,
             .callbacks = {ov::EarlyStopping({.monitor = "val_auc", .patience = 1})}});
  model.save("recommender.keras");
}

int main(int argc, char** argv) { return example::run(argc, argv, train); }
