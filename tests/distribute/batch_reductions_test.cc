// The oracle is the same code on the real rows alone, outside any strategy.

#include <algorithm>
#include <cmath>

#include "distribute/steps.h"
#include "ir/ops.h"
#include "ir/passes/simplify.h"
#include "octavo/octavo.h"
#include "support/clusters.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

struct Split {
  Cluster cluster;
  std::int64_t batch_size, real_rows;
};

std::ostream& operator<<(std::ostream& stream, const Split& split) {
  return stream << split.cluster << ", " << split.real_rows << " of " << split.batch_size;
}

using RowsFunction = std::function<Tensors(const Tensor& x, const Tensor& other)>;

class BatchReductions : public ::testing::TestWithParam<Split> {
 protected:
  /// Runs `body` on a short last batch of (rows, 4, 6). It also gets a vector that is no batch.
  void expect_as_without_padding(const RowsFunction& body, bool sums_shares = false) const {
    const auto [cluster, batch_size, real_rows] = GetParam();
    const Tensor x = normal_tensor({batch_size + real_rows, 4, 6}, 1);
    const Tensor other = normal_tensor({(batch_size + cluster.replicas - 1) / cluster.replicas}, 2);
    const auto step = function(body);
    const Tensors expected = step(slice(x, 0, batch_size, x.dim(0)), other);

    const Strategy strategy = cluster.connect();
    auto batches = strategy.distribute(Dataset::from_tensor_slices(x).batch(batch_size));
    batches.next();
    const std::vector<PerReplica> results = strategy.run(step, batches.next(), other);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Tensor actual =
          sums_shares ? strategy.reduce(Reduction::sum, results[i]) : results[i].values.back();
      EXPECT_TRUE(close(actual, expected[i], 2e-5)) << "result " << i;
    }
  }
};

// With 8 replicas some have no real row, and in the last two splits each has room for one.
INSTANTIATE_TEST_SUITE_P(Splits, BatchReductions,
                         ::testing::Values(Split{{"cpu", 1}, 8, 5}, Split{{"cpu", 3}, 12, 7},
                                           Split{{"xla-cpu", 8}, 16, 5}, Split{{"cpu", 8}, 8, 5},
                                           Split{{"cpu", 3}, 3, 2}));

TEST_P(BatchReductions, TheGlobalBatchHasTheRealRowsInOrder) {
  expect_as_without_padding([](const Tensor& x, const Tensor& /*other*/) {
    const Tensor all = global_batch(x), rows = reshape(all, {-1, 24}), pairs = matmul(rows, transpose(rows));
    return Tensors{all, softmax(pairs / 24), mean(pairs), global_batch(argmax(x))};
  });
}

TEST_P(BatchReductions, CoverTheRealRowsOfAllReplicas) {
  expect_as_without_padding([](const Tensor& x, const Tensor& other) {
    const Tensor ids = argmax(x);
    return Tensors{mean(x),
                   mean(x, {0, 2}, true),
                   max(-abs(x), {0}),
                   min(ids + 1, {0}),
                   all_reduce(sum(x, {0})),
                   all_reduce(sum(x > 0)),
                   mean(square(x - mean(x, {0}))),
                   mean(zero_padding_rows(x)),
                   max(zero_padding_rows(-abs(x))),
                   all_reduce(sum(exp(zero_padding_rows(x)))),
                   sum(other) + mean(other) + max(other)};
  });
}

TEST_P(BatchReductions, FollowTheRowsThroughOperations) {
  const Tensor matrix = normal_tensor({6, 5}, 3);
  const Sequential layers{Input({4, 6}), Conv1D(3, 2), MaxPooling1D(2, {.padding = "same"}), LSTM(2),
                          Dense(3)};
  expect_as_without_padding([&](const Tensor& x, const Tensor&) {
    const Tensor by_step = transpose(x, {1, 0, 2}), twice = concatenate({x, square(x)}, 0);
    const ScanResult scanned = scan(
        [](const Tensors& carries, const Tensors& step) {
          return ScanResult{{tanh(carries[0] + step[0])}, {step[0] - mean(step[0], {0})}};
        },
        {zeros({x.dim(0), 6})}, {by_step});
    const Tensors doubled = while_loop([](const Tensors& carries) { return carries[0] < 2; },
                                       [](const Tensors& carries) {
                                         return Tensors{carries[0] + 1, 2 * carries[1]};
                                       },
                                       {Tensor(0), x});
    const Tensor weights = softmax(matmul(x, transpose(x, {0, 2, 1})));
    return Tensors{mean(by_step, {1}),
                   mean(reshape(x, {none, 3}), {0}),
                   mean(reshape(by_step, {none, 6}), {0}),
                   mean(matmul(x, matrix), {0}),
                   mean(einsum("btd,du->ubt", {x, matrix}), {1}),
                   mean(take(matrix, argmax(x)), {0}),
                   mean(take(x, arange(2), 2), {0}),
                   mean(mean(stack({x, abs(x)}, 0), {0}), {0}),
                   mean(twice, {0}),
                   mean(split(twice, 2, 0)[1], {0}),
                   mean(pad(flip(x, 1), {0, 1, 0}, {0, 1, 0}), {0}),
                   mean(matmul(weights, x), {0}),
                   mean(layers(x), {0}),
                   mean(doubled[1], {0}),
                   mean(scanned.carries[0], {0}),
                   mean(square(scanned.outputs[0]), {1})};
  });
}

TEST_P(BatchReductions, CountOnceInAGradient) {
  const Variable kernel(normal_tensor({6, 2}, 3));
  const auto gradients_of_losses = [&](const Tensor& x, const Tensor&) {
    const Tensor y = matmul(x, kernel), errors = square(y - 1);
    Tensors found;
    for (const Tensor& loss : {mean(errors), sum(errors), sqrt(mean(errors)), max(y) - min(y),
                               8 * (average_loss(errors) - 0.5 * mean(abs(y))),
                               average_loss(abs(y / mean(errors, {0}))), mean(abs(y - mean(y, {0})))}) {
      found.push_back(gradients(loss, Variables{kernel})[0]);
    }
    return found;
  };
  expect_as_without_padding(gradients_of_losses, true);
}

struct Centring : LayerDefinition {
  std::string class_name() const override { return "Centring"; }
  Tensors call(const Tensors& inputs, const CallOptions&) override {
    add_loss(mean(square(inputs[0])));
    return {inputs[0] - mean(inputs[0], {0})};
  }
};

struct RootOfMeanError : LossDefinition {
  std::string class_name() const override { return "RootOfMeanError"; }
  bool reduces_batch() const override { return true; }
  Tensor call(const Tensor& y_true, const Tensor& y_pred) const override {
    return sqrt(mean(square(y_true - y_pred)));
  }
};

TEST_P(BatchReductions, MakeCustomLayersLossesAndStepsFitAlike) {
  const auto [cluster, batch_size, real_rows] = GetParam();
  const Tensor x = normal_tensor({batch_size + real_rows, 3}, 1), y = normal_tensor({x.dim(0), 2}, 2);
  const auto new_model = [] {
    set_random_seed(1);
    Sequential model{Input({3}), Dense(2), Centring()};
    model.compile({.optimizer = SGD({.learning_rate = 0.1}), .loss = RootOfMeanError()});
    return model;
  };
  const auto step = [](const Model& model, const Data& batch) {
    const Tensor predictions = model(batch.x, {.training = true});
    const Tensor loss = model.compute_loss(batch, predictions) + mean(abs(predictions));
    model.optimizer().apply(gradients(loss, model.trainable_variables()), model.trainable_variables());
  };
  const Model expected = new_model();
  const auto plain_step = function([&](const Tensor& rows, const Tensor& targets) {
    step(expected, {rows, targets});
  });
  plain_step(slice(x, 0, 0, batch_size), slice(y, 0, 0, batch_size));
  plain_step(slice(x, 0, batch_size, x.dim(0)), slice(y, 0, batch_size, x.dim(0)));

  const Strategy strategy = cluster.connect();
  const auto scope = strategy.scope();
  Model model = new_model();
  model.set_train_step(step);
  model.fit(x, y, {.batch_size = batch_size, .verbose = 0, .shuffle = false});
  EXPECT_TRUE(close(model.get_weights(), expected.get_weights()));
}

TEST(PairsOfRows, LeaveOutPaddingOnBothAxes) {
  const Tensor x = normal_tensor({13, 4}, 1);
  const auto step = function([](const Tensor& rows) {
    const Tensor similarities = matmul(rows, transpose(rows));
    return Tensors{mean(similarities), sum(max(-abs(similarities), {1})), max(mean(similarities, {0}))};
  });
  const Strategy strategy = Cluster{"cpu", 1}.connect();
  auto batches = strategy.distribute(Dataset::from_tensor_slices(x).batch(8));
  batches.next();
  const std::vector<PerReplica> results = strategy.run(step, batches.next());
  const Tensors expected = step(slice(x, 0, 8, 13));
  for (std::size_t i = 0; i < expected.size(); ++i)
    EXPECT_TRUE(close(results[i].values[0], expected[i])) << i;
}

/// How often a step on one batch of 4 rows uses an op.
std::int64_t uses_in_step(const ir::Op& op, int replicas, const std::function<Tensor(const Tensor&)>& body) {
  detail::FunctionState step([&](const Tensors& batch) { return Tensors{body(batch[0])}; }, "step");
  const Traced traced = trace_on_batches(step, replicas, {{float32, {4, 3}}}, {1, Loop::none});
  return std::ranges::count(ir::simplify(*traced.graph)->nodes(), &op, &ir::Node::op);
}

TEST(RowMasks, AreAddedOnlyWherePaddingWouldCount) {
  for (const int replicas : {1, 2}) {
    const auto masks_in = [&](const auto& body) { return uses_in_step(ir::select_op, replicas, body); };
    EXPECT_EQ(masks_in([](const Tensor& x) { return sum(x, {1}); }), 0);
    EXPECT_EQ(masks_in([](const Tensor& x) { return sum(all_gather(x)) + mean(all_reduce(x)); }), 0);
    EXPECT_EQ(masks_in([](const Tensor& x) { return sum(mean(x, {1}) * row_mask(x)); }), 0);
    EXPECT_EQ(masks_in([](const Tensor& x) { return sum(x); }), 1);
    EXPECT_EQ(masks_in([](const Tensor& x) { return sum(x * zero_padding_rows(ones(x.shape()))); }), 1);
    EXPECT_EQ(masks_in([](const Tensor& x) { return average_loss(x); }), 1);
    EXPECT_EQ(masks_in([](const Tensor& x) { return L1L2(0.1, 0.1)(zero_padding_rows(x)); }), 1);
    EXPECT_EQ(masks_in([](const Tensor& x) { return max(where(row_mask(x), sum(x, {1}), -HUGE_VAL)); }), 1);
    EXPECT_EQ(masks_in([](const Tensor& x) { return sum(cast(checked_indices(x, 9, "ids"), float32), {1}); }),
              0);
  }
}

TEST(RowMasks, CoverRandomNumbersDrawnForEachRow) {
  EXPECT_EQ(uses_in_step(ir::select_op, 2, [](const Tensor& x) { return sum(random_normal(x.shape())); }), 1);
  const auto shared = [](const Tensor& x) { return sum(random_normal(x.shape(), {.per_replica = false})); };
  EXPECT_EQ(uses_in_step(ir::select_op, 2, shared), 0);
}

}  // namespace
}  // namespace octavo::testing
