// Random graphs exercise what the table cannot: fusion, views of views, tiling and memory reuse. They
// compute on whole numbers, so the engines must agree exactly. `--gtest_shuffle --gtest_repeat=N` tries
// others.

#include <random>

#include "engine/graphs.h"
#include "ir/build.h"
#include "ir/random_bits.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

using ir::Value;
using ir::Values;

/// Grows a graph whose first results have the types of its parameters, and so can replace them.
class RandomGraph {
 public:
  explicit RandomGraph(unsigned seed) : random_(seed) {
    const std::vector<Shape> shapes{{7, 5, 3},      {33, 17},   {19, 19, 19},   {3, 50'021},
                                    {20'011, 1, 7}, {301, 301}, {9, 40, 8, 33}, {257, 1031}};
    const Shape& shape = shapes[below(std::ssize(shapes))];
    pool_ = graph->add_parameters({{int32, shape}, {int32, shape}, {int32, {shape.back()}}, {int32, {}}});
    for (int i = 0; i < 24; ++i) pool_.push_back(grow(pick()));
    for (const Value parameter : graph->parameters)
      graph->results.push_back(fitted(pick(), parameter.shape()));
    if (below(3) == 0) graph->results[below(2)] = graph->parameters[below(2)];
  }

  void add_outputs() {
    for (const DType dtype : {int32, int32, uint8, boolean})
      graph->results.push_back(ir::convert(pick(), dtype));
  }

  const std::shared_ptr<ir::Graph> graph = std::make_shared<ir::Graph>();

 private:
  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(random_() % limit); }
  /// Recent values are likelier, which makes long chains.
  Value pick() { return pool_[pool_.size() - 1 - below(below(2) == 0 ? 3 : std::ssize(pool_))]; }

  Ints some_axes(Value x) {
    Ints axes = index_range(0, x.rank());
    std::erase_if(axes, [&](std::int64_t) { return below(2) == 0; });
    return axes;
  }

  /// Any value in any shape, by as light a change as will do.
  Value fitted(Value x, const Shape& shape) {
    const std::int64_t size = element_count(shape), have = x.type().size();
    if (have == size) return ir::reshape(x, shape);
    const auto stretches = [](std::int64_t from, std::int64_t to) { return from == 1 || from == to; };
    if (x.rank() <= std::ssize(shape) &&
        std::equal(x.shape().rbegin(), x.shape().rend(), shape.rbegin(), stretches)) {
      return ir::broadcast_to(x, shape);
    }
    const std::int64_t copies = (size + have - 1) / have;
    const Value flat = ir::reshape(ir::broadcast_to(ir::reshape(x, {have}), {copies, have}), {copies * have});
    return ir::reshape(ir::slice_axis(flat, 0, 0, size), shape);
  }

  Value viewed(Value x) {
    Ints order = index_range(0, x.rank()), start(x.rank(), 0), step(x.rank(), 1);
    std::ranges::shuffle(order, random_);
    start[order[0]] = below(std::min<std::int64_t>(x.dim(order[0]), 3));
    step[order.back()] = 1 + below(2);
    switch (below(6)) {
      case 0:
        return ir::apply(ir::reverse_op, {x}, {.axes = some_axes(x)});
      case 1:
        return ir::slice(x, start, x.shape(), step);
      case 2:
        return ir::reshape(x, {x.dim(-1), x.type().size() / x.dim(-1)});
      case 3:
        return ir::apply(ir::pad_op, {x}, {.low = start, .high = start, .step = Ints(x.rank(), 1)});
      case 4:
        return x + iota(*graph, x.type(), order[0]);
      default:
        return ir::transpose(x, order);
    }
  }

  Value reduced(Value x) {
    const ir::AxesOp& op = *std::array{&ir::reduce_sum_op, &ir::reduce_max_op, &ir::reduce_min_op}[below(3)];
    const Value operand = below(2) == 0 ? x : ir::convert(ir::binary(ir::and_op, x, 15), float32);
    const Ints axes = some_axes(x);
    const Value totals = ir::convert(ir::reduce(op, operand, axes, true), int32);
    return below(2) == 0 ? totals : x - totals;
  }

  /// Like reductions of a value and of its successor, which can share one pass.
  Value reduced_in_pairs(Value x) {
    const Ints axes = some_axes(x);
    const Value next = x * 3, after = ir::reduce(ir::reduce_sum_op, next, axes, true);
    const Value before = ir::reduce(ir::reduce_sum_op, x, axes, true);
    return ir::binary(ir::xor_op, next - before, next + after);
  }

  Value grow(Value x) {
    const std::int64_t choice = below(11);
    if (choice == 10) return reduced_in_pairs(x);
    if (choice < 3 && x.rank() > 0) return viewed(x);
    if (choice < 5) return reduced(x);
    const Value other = fitted(pick(), x.shape());
    if (choice == 5) return select(less(x, other), x * 3, fitted(pick(), x.shape()));
    return ir::binary(*std::array{&ir::add_op, &ir::multiply_op, &ir::xor_op, &ir::maximum_op}[choice - 6],
                      x + 1, other);
  }

  std::mt19937 random_;
  Values pool_;
};

/// Two steps, the second of which owns its arguments and so updates them in place.
Tensors run_twice(const ir::Graph& graph, const Device& device) {
  std::vector<Tensors> state(1);
  std::vector<engine::Alias> aliases;
  for (int i = 0; i < std::ssize(graph.parameters); ++i) {
    state[0].push_back(index_tensor(graph.parameters[i].shape(), 1000, i));
    aliases.push_back({i, i});
  }
  const Compiled step(graph, {device}, aliases);
  state = step(state);
  state[0].resize(aliases.size());
  return step(std::move(state))[0];
}

unsigned first_seed() {
  return GTEST_FLAG_GET(shuffle) ? 100 * ::testing::UnitTest::GetInstance()->random_seed() : 0;
}

TEST(RandomGraphs, AgreeWhenUpdatingInPlace) {
  for (unsigned seed = first_seed(); seed < first_seed() + 6; ++seed) {
    RandomGraph random(seed);
    random.add_outputs();
    ASSERT_TRUE(close(run_twice(*random.graph, Device()), run_twice(*random.graph, devices_under_test()[0])))
        << "seed " << seed << "\n"
        << to_string(*random.graph);
  }
}

TEST(RandomGraphs, DrawTheSameBitsInAnyShape) {
  ir::Graph graph;
  const Value key = graph.add_parameter({uint32, {1}});
  graph.results = {key, ir::random_bits({3, 5, 7}, key, key + 1, key + 2)};
  EXPECT_TRUE(close(run_twice(graph, Device()), run_twice(graph, devices_under_test()[0]), 0));
}

TEST(RandomGraphs, AgreeAsTheBodyOfALoop) {
  for (unsigned seed = first_seed() + 50; seed < first_seed() + 53; ++seed) {
    const RandomGraph body(seed);
    ir::Graph graph;
    const Values carries = graph.add_parameters(ir::types_of(body.graph->parameters));
    graph.results = ir::repeat(body.graph, full(graph, {int32, {}}, 3), {}, carries);
    ASSERT_TRUE(close(run_twice(graph, Device()), run_twice(graph, devices_under_test()[0])))
        << "seed " << seed << "\n"
        << to_string(graph);
  }
}

}  // namespace
}  // namespace octavo::testing
