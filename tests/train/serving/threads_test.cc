// Several threads predict from one model.

#include <gmock/gmock.h>

#include <future>
#include <latch>

#include "base/pool.h"
#include "octavo/octavo.h"
#include "support/files.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

constexpr int thread_total = 4;

/// Starts the threads together, and throws what any of them threw.
void in_threads(const std::function<void(int)>& work) {
  std::latch ready(thread_total);
  std::vector<std::future<void>> threads;
  for (int i = 0; i < thread_total; ++i) {
    threads.push_back(std::async(std::launch::async, [&, i] {
      ready.count_down();
      while (!ready.try_wait()) std::this_thread::yield();
      work(i);
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
}

TEST(Pool, HasAsManyObjectsAsWereInUseAtOnce) {
  Pool<std::string> pool;
  int made = 0;
  const auto make = [&] { return std::to_string(++made); };
  for (int round = 0; round < 3; ++round) {
    Pool<std::string>::Loan first(pool, make), second(pool, make);
    EXPECT_STRNE(first->c_str(), second->c_str());
  }
  EXPECT_EQ(made, 2);
}

TEST(Threads, GetKerasAnswersFromAModelThatHasNotRunYet) {
  for (const std::string name : {"regression", "sentiment", "convnet"}) {
    const Model model = load_model(fixture(name + ".keras"), {.compile = false});
    const Tensor x = load_array(fixture(name + ".npz"), "x"),
                 expected = load_array(fixture(name + ".npz"), "predicted/0");
    in_threads([&](int thread) {
      for (int call = 0; call < 150; ++call) {
        const std::int64_t first = (thread + call) % 4, end = first + 1 + call % 3;
        const Tensor rows = slice(x, 0, first, end);
        const Tensor got = call % 2 == 0 ? model.predict(rows) : model.predict_on_batch(rows)[0];
        ASSERT_TRUE(close(got, slice(expected, 0, first, end), 1e-4)) << name;
      }
    });
  }
}

TEST(Threads, PredictFromTextsOfAnyLength) {
  const TextVectorization words;
  words.set_vocabulary({"a", "b", "c"});
  const Sequential numbers{Input({none}, int32), Embedding(5, 4), GRU(3)};
  const Sequential model{Input({1}, DType::string), words, numbers};
  Tensors texts, expected;
  for (std::string text = "a"; texts.size() < 12; text += texts.size() % 3 == 0 ? " b" : " c") {
    texts.push_back(Tensor::from_strings({text}));
    expected.push_back(numbers(words(texts.back())));
  }
  in_threads([&](int thread) {
    for (std::size_t call = thread; call < 200; ++call)
      ASSERT_TRUE(close(model.predict(texts[call % texts.size()]), expected[call % texts.size()]));
  });
}

TEST(Threads, CompileAShapeOnceBetweenThem) {
  const Sequential model{Input({8}), Dense(4)};
  const Tensor row = normal_tensor({1, 8}, 1);
  model.get_weights();
  const std::size_t before = compilations().size();
  in_threads([&](int) { model.predict(row); });
  EXPECT_EQ(compilations().size(), before + 1);
}

TEST(Threads, GetOnlyTheirOwnErrors) {
  const Sequential model{Input({200}, int32), Embedding(50, 16), LSTM(16)};
  const Tensor good = index_tensor({1, 200}, 50, 1), expected = model.predict(good);
  in_threads([&](int thread) {
    const Tensor bad = full({1, 200}, 100 + thread, int32);
    for (int call = 0; call < 200; ++call) {
      if (thread % 2 == 0) {
        ASSERT_TRUE(close(model.predict(good), expected));
      } else {
        ASSERT_TRUE(refuses([&] { model.predict(bad); }, "one is " + std::to_string(100 + thread)));
      }
    }
  });
}

TEST(Threads, AllSeeNewWeights) {
  const Sequential model{Input({64}), Dense(64, {.use_bias = false})};
  for (const int weight : {1, 2}) {
    model.set_weights({full({64, 64}, weight)});
    in_threads([&](int) {
      for (int call = 0; call < 50; ++call)
        ASSERT_TRUE(close(model.predict(ones({4, 64})), full({4, 64}, 64 * weight)));
    });
  }
}

TEST(Threads, LoseNoUpdateOfAVariableWhateverTheirShapes) {
  const Variable total(Tensor(0.0));
  const auto add = function([&](const Tensor& x) { total.assign_add(sum(x)); });
  in_threads([&](int thread) {
    const Tensor x = ones({thread + 1});
    for (int call = 0; call < 500; ++call) add(x);
  });
  EXPECT_EQ(total.value().item(), 500 * (1 + 2 + 3 + 4));
}

}  // namespace
}  // namespace octavo::testing
