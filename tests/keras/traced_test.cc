// The graphs of Python code in a file: they are refused if they are malformed, or would take too much work.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "keras/json.h"
#include "keras/read_model.h"
#include "keras/replaced_value.h"
#include "keras/traced_replay.h"
#include "octavo/octavo.h"
#include "support/files.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

class TracedFile : public ::testing::Test {
 protected:
  void read_and_replay(const Config& changed) const { replay_traced(read_model(config, {}, changed)); }

  ::testing::AssertionResult refuses_member(const std::string& key, const Config& value,
                                            const std::string& words) const {
    Config changed = traced;
    changed.set(key, value);
    return refuses([&] { read_and_replay(changed); }, words);
  }

  /// As the graph of the merged weights, which takes no inputs.
  ::testing::AssertionResult refuses_nodes(const std::string& nodes, const std::string& words) const {
    return refuses_member("derived", parse_json(R"({"paths": [], "outputs": [], "nodes": [)" + nodes + "]}"),
                          words);
  }

  const Config config = parse_json(contents(fixture("traced_2.json")));
  const Config& traced = config["traced"];
};

const std::string recorded_scalar = R"({"dtype": "float32", "shape": []})";

std::string recorded_node(const std::string& kind, const std::string& inputs, const std::string& fields) {
  return fmt::format(R"({{"kind": "{}", "line": "", "inputs": [{}], "results": [{}], {}}})", kind, inputs,
                     recorded_scalar, fields);
}

const std::string recorded_constant = recorded_node("constant", "", R"("value": 0.5)");

std::string recorded_sine(int input) {
  return recorded_node("operation", std::to_string(input), R"("class_name": "Sin", "options": {},
      "arguments": {"args": [{"class_name": "__symbol__", "config": 0}], "kwargs": {}})");
}

std::string recorded_gradient(int target, const std::string& spans) {
  return recorded_node("gradients", fmt::format("{}, 0", target), R"("weights": [], "spans": )" + spans);
}

/// It carries value 0.
std::string recorded_scan(const std::string& parameters, const std::string& nodes,
                          const std::string& outputs) {
  return recorded_node("scan", "0",
                       fmt::format(R"("carries": 1, "sequences": 0, "axis": 0, "length": 2, "reverse": false,
      "blocks": [{{"parameters": [{}], "nodes": [{}], "outputs": [{}]}}])",
                                   parameters, nodes, outputs));
}

TEST_F(TracedFile, MalformedLoopsAreRefused) {
  const std::string first = recorded_constant + ",", own = R"({"value": 1})";
  EXPECT_TRUE(refuses_nodes(first + recorded_scan(recorded_scalar, "", ""), "lacks an output"));
  EXPECT_TRUE(refuses_nodes(first + recorded_scan("", "", R"({"value": 0})"), "takes 0 values"));
  EXPECT_TRUE(refuses_nodes(first + recorded_scan(recorded_scalar, "", R"({"value": 2})"), "no value 2"));
  EXPECT_TRUE(refuses_nodes(first + recorded_scan(recorded_scalar, "", own) + "," + recorded_sine(1),
                            "another function or loop"));
  EXPECT_TRUE(refuses_nodes(first + recorded_node("while", "0", R"("blocks": [])"), "needs 2 block"));
  std::string nested;
  for (int depth = 0; depth < 20; ++depth) nested = recorded_scan(recorded_scalar, nested, own);
  EXPECT_TRUE(refuses_nodes(first + nested, "nested deeper"));
}

TEST_F(TracedFile, MalformedTapesAreRefused) {
  const std::string first = recorded_constant + "," + recorded_sine(0) + ",";
  EXPECT_TRUE(refuses_nodes(first + recorded_gradient(1, "[[0, 3]]"), "no node 3"));
  EXPECT_TRUE(refuses_nodes(first + recorded_gradient(1, "[[1, 2], [0, 1]]"), "in order"));
  EXPECT_TRUE(refuses_nodes(first + recorded_gradient(1, "[[1]]"), "not a span"));
}

TEST_F(TracedFile, GradientsOfGradientsCannotMultiplyTheWork) {
  std::string nodes = recorded_constant + "," + recorded_sine(0) + "," + recorded_sine(1);
  for (int last = 2; last < 1100; ++last) {
    nodes += "," + recorded_gradient(last, fmt::format("[[0, {}]]", last + 1));
    if (last != 60) continue;
    EXPECT_TRUE(refuses_nodes(nodes, "more operations than the limit"));
  }
  EXPECT_TRUE(refuses_nodes(nodes, "more gradients than the limit"));
}

TEST_F(TracedFile, MalformedListsAreRefused) {
  EXPECT_TRUE(refuses_member("listed", Config::List{1000}, "no weight 1000"));
  EXPECT_TRUE(
      refuses_member("derived", parse_json(R"({"paths": ["a"], "nodes": [], "outputs": []})"), "one path"));
  for (const auto& [logs, words] :
       {std::pair("[]", "one value for each"),
        std::pair(R"([{"name": "a", "shape": [1000000000]}])", "values in all")}) {
    Config steps = traced["steps"], train = steps["train"];
    train.set("logs", parse_json(logs));
    steps.set("train", train);
    EXPECT_TRUE(refuses_member("steps", steps, words));
  }
}

TEST_F(TracedFile, AnyWrongValueIsReplayedOrRefused) {
  read_and_replay(traced);
  std::int64_t past_end = -1;
  with_replaced(traced, past_end, {});
  const Config::List wrong = joined(wrong_values(), Config::List{1, 2, 3, Config::List{1LL << 40}});
  std::mt19937 random(1);
  int refusals = 0;
  for (int trial = 0; trial < 150; ++trial) {
    std::int64_t place = static_cast<std::int64_t>(random()) % (-1 - past_end);
    try {
      read_and_replay(with_replaced(traced, place, wrong[random() % wrong.size()]));
    } catch (const InvalidInput&) {
      ++refusals;
    }
  }
  EXPECT_GT(refusals, 50);
}

}  // namespace
}  // namespace octavo::testing
