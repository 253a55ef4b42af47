#include "octavo/function.h"

#include "octavo/ops.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

TEST(Function, TracesOncePerSignatureAndSaysWhy) {
  int traces = 0;
  const auto twice = function([&](const Tensor& x) { return ++traces, x * 2; }, "twice");
  EXPECT_TRUE(close(twice(floats({1, 2})), floats({2, 4})));
  EXPECT_TRUE(close(twice(floats({3, 4})), floats({6, 8})));
  EXPECT_EQ(traces, 1);
  twice(floats({1, 2, 3}));
  EXPECT_EQ(traces, 2);
  EXPECT_EQ(compilations().back().function, "twice");
  EXPECT_EQ(compilations().back().cause, "argument 0 changed from float32(2,) to float32(3,)");
}

TEST(Function, VariablesStayLiveAndSnapshotsDoNotChange) {
  const Variable total(floats({0, 0})), step(floats({1, 2}));
  const auto add = function([&] { total.assign_add(step); });
  add();
  const Tensor snapshot = total.value();
  step.assign(floats({10, 20}));
  add();
  add();
  EXPECT_TRUE(close(snapshot, floats({1, 2})));
  EXPECT_TRUE(close(total, floats({21, 42})));
}

TEST(Variable, CopiesMemoryThatIsOnlyLent) {
  std::vector<float> memory{1, 2};
  const Variable variable(Tensor::view(float32, {2}, memory.data()));
  memory[0] = 7;
  EXPECT_TRUE(close(variable, floats({1, 2})));
}

TEST(Function, SwapsVariablesAndReturnsTheirOldValues) {
  const Variable a(floats({1, 2})), b(floats({3, 4}));
  const auto swap = function([&] {
    const Tensor old_a = a;
    a.assign(b);
    b.assign(old_a);
    return Tensors{old_a, old_a};
  });
  swap();
  EXPECT_TRUE(close(swap(), {floats({3, 4}), floats({3, 4})}));
  EXPECT_TRUE(close({a, b}, {floats({1, 2}), floats({3, 4})}));
}

TEST(Function, UpdatesInPlaceOnlyAfterTheLastRead) {
  const Tensor initial = normal_tensor({40, 40}, 1);
  const Variable m(initial);
  const auto symmetrize = function([&] { m.assign(m + transpose(m)); });
  symmetrize();
  symmetrize();
  EXPECT_TRUE(close(m, 2 * (initial + transpose(initial))));
}

TEST(Function, GradientsFindVariablesByUse) {
  const Variable w(floats({1, -2})), unused(floats({5}));
  const auto slope = function([&](const Tensor& x) {
    return gradients(sum(square(w * x)), Variables{w, unused});
  });
  EXPECT_TRUE(close(slope(floats({3, 4})), {floats({18, -64}), floats({0})}));
  EXPECT_TRUE(refuses([&] { gradients(sum(w), Variables{w}); }, "inside a function"));
}

TEST(Function, TracedTensorsCannotEscapeOrBeRead) {
  Tensor escaped;
  function([&](const Tensor& x) { escaped = x + 1; })(floats({1}));
  EXPECT_TRUE(refuses([&] { escaped * 2; }, "another function"));
  EXPECT_TRUE(refuses([] { function([](const Tensor& x) { x.item(); })(floats({1})); }, "while tracing"));
}

TEST(Function, AFailedTraceLeavesNothingBehind) {
  const auto product = function([](const Tensor& a, const Tensor& b) { return a * b; });
  EXPECT_TRUE(refuses([&] { product(floats({1, 2}), floats({1, 2, 3})); }, "(2,) and (3,)"));
  EXPECT_TRUE(close(product(floats({1, 2}), floats({3, 4})), floats({3, 8})));
}

TEST(Scan, MatchesUnrollingInValueAndGradient) {
  const Variable w(normal_tensor({4, 4}, 1, 0.5));
  const auto cell = [&](const Tensor& h, const Tensor& x) { return tanh(matmul(h, w) + x); };
  const auto with_gradients = [&](const Tensor& last, const Tensor& all, const Tensors& inputs) {
    const Tensor loss = sum(square(last)) + sum(sin(all));
    Tensors results = gradients(loss, inputs);
    results.insert(results.end(), {loss, gradients(loss, Variables{w})[0]});
    return results;
  };
  for (const bool reverse : {false, true}) {
    const auto looped = function([&](const Tensor& h, const Tensor& xs) {
      const auto body = [&](const Tensors& carries, const Tensors& x) -> ScanResult {
        const Tensor next = cell(carries[0], x[0]);
        return {{next}, {next * 2}};
      };
      const ScanResult result = scan(body, {h}, {xs}, {.reverse = reverse});
      return with_gradients(result.carries[0], result.outputs[0], {h, xs});
    });
    const auto unrolled = function([&](const Tensor& first, const Tensor& xs) {
      Tensor h = first;
      Tensors all(5);
      for (int i = 0; i < 5; ++i) {
        const int t = reverse ? 4 - i : i;
        h = cell(h, take(xs, t));
        all[t] = h * 2;
      }
      return with_gradients(h, stack(all), {first, xs});
    });
    const Tensors inputs{normal_tensor({3, 4}, 2), normal_tensor({5, 3, 4}, 3)};
    EXPECT_TRUE(close(looped(inputs), unrolled(inputs)));
  }
}

TEST(Repeat, TakesItsCountWithoutRecompiling) {
  const Variable total(Tensor(0));
  const auto add_up =
      function([&](const Tensor& count) { repeat(count, [&](const Tensor& i) { total.assign_add(i); }); });
  add_up(5);
  const std::size_t compiled = compilations().size();
  add_up(0);
  add_up(3);
  EXPECT_EQ(total.value().item<int>(), 13);
  EXPECT_EQ(compilations().size(), compiled);
}

TEST(WhileLoop, CarriesValuesAndVariables) {
  const Variable passes(Tensor(0)), checks(Tensor(0)), last(Tensor(1));
  const auto collatz = function([&](const Tensor& start) {
    const auto is_unfinished = [&](const Tensors& x) {
      checks.assign_add(1);
      return not_equal(x[0], last);
    };
    const auto step = [&](const Tensors& x) -> Tensors {
      passes.assign_add(1);
      const Tensor next = where(equal(mod(x[0], 2), 0), floor_divide(x[0], 2), 3 * x[0] + 1);
      return {next, maximum(x[1], next)};
    };
    return while_loop(is_unfinished, step, {start, start});
  });
  EXPECT_EQ(collatz(27)[1].item<int>(), 9232);
  EXPECT_EQ(collatz(1)[1].item<int>(), 1);
  EXPECT_EQ(passes.value().item<int>(), 111);
  EXPECT_EQ(checks.value().item<int>(), 113);
}

TEST(WhileLoop, RefusesGradientsAndValuesOfOtherTypes) {
  const auto is_small = [](const Tensors& x) { return x[0] < 10; };
  const auto twice = [](const Tensors& x) { return Tensors{x[0] * 2}; };
  EXPECT_TRUE(close(while_loop(is_small, twice, {floats({3})}), {floats({12})}));
  const auto slope =
      function([&](const Tensors& x) { return gradients(while_loop(is_small, twice, x)[0], x); });
  EXPECT_TRUE(refuses([&] { slope(floats({3})); }, "a maximum number of iterations"));
  EXPECT_TRUE(refuses([&] { while_loop(is_small, twice, {floats({3, 4})}); }, "a single element"));
  EXPECT_TRUE(refuses([&] { while_loop(is_small, twice, {floats({3}), floats({3})}); }, "as many carries"));
  EXPECT_TRUE(refuses([&] { while_loop(is_small, twice, {ones({}, boolean)}); }, "carry 0 changes"));
}

TEST(CheckedIndices, NameTheValueAndRecover) {
  const auto check = function([](const Tensor& ids) { return checked_indices(ids, 10, "ids"); });
  EXPECT_TRUE(refuses([&] { check(floats({3, 77})); }, "ids must be from 0 to 9, but one is 77"));
  EXPECT_TRUE(refuses([&] { check(floats({-4, 1})); }, "-4"));
  EXPECT_EQ(check(floats({0, 9})).to_vector<int>(), (std::vector{0, 9}));
}

}  // namespace
}  // namespace octavo::testing
