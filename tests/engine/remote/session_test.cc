#include "engine/remote/session.h"

#include <gmock/gmock.h>

#include <random>

#include "engine/cpu/engine.h"
#include "engine/remote/wire.h"
#include "graph.pb.h"
#include "ir/ops.h"
#include "ir/serialize.h"
#include "support/op_table.h"

namespace octavo::testing {
namespace {

using ::testing::HasSubstr;
constexpr int replicas = 3;
constexpr std::int64_t most_bytes = 4 << 20;

v1::Graph message_of(const ir::Graph& graph) {
  v1::Graph message;
  EXPECT_TRUE(message.ParseFromString(ir::serialize(graph)));
  return message;
}

std::vector<v1::Graph> op_graphs() {
  std::vector<v1::Graph> graphs;
  for (const OpFamily& family : op_table(replicas)) {
    for (const OpRow& row : family.rows) {
      ir::Graph graph;
      append_row(graph, row);
      graphs.push_back(message_of(graph));
    }
  }
  return graphs;
}

/// Compiles a graph, and runs it on bytes that make small numbers, or wild indices.
v1::Request compile_and_run(const v1::Graph& graph, char filling) {
  v1::Request request;
  v1::Compile& compile = *request.add_commands()->mutable_compile();
  compile.set_id(1);
  compile.set_graph(graph.SerializeAsString());
  for (int device = 0; device < replicas; ++device) compile.add_devices(device);
  v1::Run run;
  run.set_program(1);
  run.set_first_result(1 << 20);
  try {
    const ir::Body decoded = worker::decode(compile.graph(), {replicas, most_bytes});
    const auto is_repeat = [](const ir::Node& node) { return node.is(ir::repeat_op); };
    if (std::ranges::any_of(decoded->nodes(), is_repeat)) filling = 0;  // or it would count to a billion
    for (int device = 0; device < replicas; ++device) {
      for (const ir::Value parameter : decoded->parameters) {
        v1::Upload& upload = *request.add_commands()->mutable_upload();
        upload.set_id(request.commands_size());
        upload.set_device(device);
        worker::encode(parameter.type(), *upload.mutable_type());
        upload.set_elements(std::string(parameter.type().bytes(), filling));
        run.add_arguments(upload.id());
      }
    }
    *request.add_commands()->mutable_run() = run;
  } catch (const std::exception&) {  // the session must refuse it too
  }
  return request;
}

class Mutator {
 public:
  void mutate(v1::Graph& graph) {
    v1::Node& node = *graph.mutable_nodes(below(graph.nodes_size()));
    const int choice = below(10);
    if (choice == 0) node.set_op(std::string(ir::all_ops()[below(std::ssize(ir::all_ops()))]->name));
    if (choice == 1) mutate(*node.mutable_inputs());
    if (choice == 2) mutate(below(2) == 0 ? *graph.mutable_results() : *graph.mutable_parameters());
    if (choice == 3) resize(graph, below(9), below(4));
    if (choice < 4 || node.attributes_size() == 0) return;
    v1::Attribute& attribute = *node.mutable_attributes(below(node.attributes_size()));
    if (attribute.has_body()) return mutate(*attribute.mutable_body());
    if (attribute.has_ints()) return mutate(*attribute.mutable_ints()->mutable_items());
    attribute.value_case() == v1::Attribute::kReal ? attribute.set_real(static_cast<double>(number()) * 1e3)
                                                   : attribute.set_integer(number());
  }
  int below(std::int64_t limit) { return static_cast<int>(random_() % limit); }

 private:
  std::int64_t number() {
    constexpr std::array<std::int64_t, 6> wild{-1, 65536, 2147483647, 2147483648, INT64_MAX, INT64_MIN};
    return below(4) == 0 ? wild[below(wild.size())] : below(8);
  }
  template <class Numbers>
  void mutate(Numbers& numbers) {
    const auto value = static_cast<typename Numbers::value_type>(number());
    if (numbers.empty() || below(8) == 0) return numbers.Add(value);
    below(8) == 0 ? numbers.RemoveLast() : numbers.Set(below(numbers.size()), value);
  }
  /// Changes one size throughout, which often leaves a valid graph.
  static void resize(v1::Graph& graph, int from, int to) {
    for (v1::Node& node : *graph.mutable_nodes()) {
      for (v1::Attribute& attribute : *node.mutable_attributes()) {
        if (attribute.has_body()) resize(*attribute.mutable_body(), from, to);
        if (attribute.name() == "shape" && attribute.has_ints())
          std::ranges::replace(*attribute.mutable_ints()->mutable_items(), from, to);
      }
    }
  }

  std::mt19937 random_{static_cast<unsigned>(::testing::GTEST_FLAG(random_seed))};
};

TEST(Session, RunsEveryOp) {
  for (const v1::Graph& graph : op_graphs()) {
    worker::Session session(cpu::engine(), replicas, 64 * most_bytes);
    EXPECT_EQ(session.answer(compile_and_run(graph, 1)).failure().message(), "");
  }
}

// Under the sanitizers, this shows that what is not refused runs within its memory.
TEST(Session, RefusesOrRunsGraphsThatAreDamagedAtRandom) {
  const std::vector<v1::Graph> graphs = op_graphs();
  Mutator mutator;
  int refused = 0, ran = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    v1::Graph graph = graphs[mutator.below(std::ssize(graphs))];
    for (int changes = 1 + mutator.below(3); changes > 0; --changes) mutator.mutate(graph);
    worker::Session session(cpu::engine(), replicas, most_bytes);
    v1::Request request = compile_and_run(graph, static_cast<char>(trial % 2));
    const auto is_while = [](const v1::Node& node) { return node.op() == ir::while_op.name; };
    if (std::ranges::any_of(graph.nodes(), is_while) && request.commands().rbegin()->has_run())
      request.mutable_commands()->RemoveLast();  // it may never end
    ++(session.answer(request).has_failure() ? refused : ran);
    ASSERT_LE(session.bytes_held(), most_bytes);
  }
  EXPECT_GT(refused, 1000);
  EXPECT_GT(ran, 500);
}

TEST(Session, RefusesCommandsThatDoNotFit) {
  ir::Graph graph;
  graph.results = graph.add(ir::negate_op, {graph.add_parameter({float32, {4}})});
  const v1::Graph message = message_of(graph);
  const auto failure_after = [&](int index, const std::function<void(v1::Command&)>& change) {
    v1::Request request = compile_and_run(message, 0);
    change(*request.mutable_commands(index));
    return worker::Session(cpu::engine(), replicas, most_bytes).answer(request).failure().message();
  };
  EXPECT_THAT(failure_after(0, [](auto& c) { c.mutable_compile()->set_devices(1, 0); }),
              HasSubstr("a device of its own"));
  EXPECT_THAT(failure_after(0, [](auto& c) { c.mutable_compile()->set_devices(1, 3); }),
              HasSubstr("no number 3"));
  EXPECT_THAT(failure_after(0, [](auto& c) { c.mutable_compile()->add_aliases()->set_result(1); }),
              HasSubstr("cannot replace"));
  EXPECT_THAT(failure_after(1, [](auto& c) { c.mutable_upload()->mutable_type()->set_shape(0, 3); }),
              HasSubstr("too many bytes"));
  EXPECT_THAT(failure_after(1, [](auto& c) { c.mutable_upload()->mutable_type()->set_shape(0, 1 << 30); }),
              HasSubstr("a client may use"));
  EXPECT_THAT(failure_after(1, [](auto& c) { c.mutable_upload()->mutable_type()->set_dtype(2); }),
              HasSubstr("must be a float32(4,)"));
  EXPECT_THAT(failure_after(4, [](auto& c) { c.mutable_run()->add_arguments(2); }),
              HasSubstr("takes 3 arguments"));
  EXPECT_THAT(failure_after(4, [](auto& c) { c.mutable_download()->set_id(77); }), HasSubstr("no tensor 77"));
  EXPECT_THAT(failure_after(4, [](auto& c) { c.Clear(); }), HasSubstr("does not know the command"));
}

}  // namespace
}  // namespace octavo::testing
