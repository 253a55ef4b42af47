#include "engine/remote/wire.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "ir/op.h"
#include "ir/verify.h"

namespace octavo::worker {
namespace {

void encode(const ir::Attributes::Item& item, v1::Attribute& message) {
  if (const auto* integer = std::get_if<std::int64_t>(&item)) message.set_integer(*integer);
  if (const auto* real = std::get_if<double>(&item)) message.set_real(*real);
  if (const auto* ints = std::get_if<ir::Ints>(&item))
    message.mutable_ints()->mutable_items()->Add(ints->begin(), ints->end());
  if (const auto* body = std::get_if<ir::Body>(&item)) worker::encode(**body, *message.mutable_body());
}

class GraphReader {
 public:
  explicit GraphReader(const GraphLimits& limits) : limits_(limits) {}

  ir::Body read(const v1::Graph& message, int depth) {
    constexpr int most_depth = 8, most_nodes = 500'000;
    nodes_ += message.nodes_size();
    if (depth > most_depth || nodes_ > most_nodes)
      refuse("a graph may have {} nodes, and loops {} deep", most_nodes, most_depth);
    const auto graph = std::make_shared<ir::Graph>();
    ir::Values values, parameters;
    for (const v1::Node& node : message.nodes()) {
      graph->scope = node.scope().substr(0, 1024);
      const ir::Values results =
          ir::add_verified(*graph, node.op(), pick(values, node.inputs()), read_attributes(node, depth));
      require_within_limits(graph->nodes().back());
      values.insert(values.end(), results.begin(), results.end());
      if (node.op() == "parameter") parameters.push_back(results[0]);
    }
    graph->parameters = pick(values, message.parameters());
    graph->results = pick(values, message.results());
    ir::Values listed = graph->parameters;
    std::ranges::sort(listed, ir::Earlier{});
    if (listed != parameters) refuse("a graph must list each of its parameters once");
    return graph;
  }

 private:
  static ir::Values pick(const ir::Values& values,
                         const google::protobuf::RepeatedField<std::int32_t>& numbers) {
    ir::Values picked;
    for (const std::int32_t number : numbers) {
      if (number < 0 || number >= std::ssize(values)) refuse("value {} is used before it is made", number);
      picked.push_back(values[number]);
    }
    return picked;
  }

  ir::Attributes read_attributes(const v1::Node& node, int depth) {
    ir::Attributes attributes;
    for (const v1::Attribute& given : node.attributes()) {
      ir::Attributes::Item& item = attributes.items[given.name()] = given.integer();
      if (given.value_case() == v1::Attribute::kReal) item = given.real();
      if (given.has_ints()) item = ir::Ints(given.ints().items().begin(), given.ints().items().end());
      if (given.has_body()) item = read(given.body(), depth + 1);
    }
    return attributes;
  }

  void require_within_limits(const ir::Node& node) const {
    if (node.is("all_gather") && node.attributes.integer("replicas") != limits_.replicas)
      refuse("all_gather is for another number of replicas than {}", limits_.replicas);
    for (const ir::Type& type : node.types) {
      if (type.bytes() <= limits_.tensor_bytes) continue;
      throw OutOfMemory(fmt::format("a {} is larger than the {} that a client may use", to_string(type),
                                    readable_bytes(limits_.tensor_bytes)));
    }
  }

  GraphLimits limits_;
  std::int64_t nodes_ = 0;
};

}  // namespace

void encode(const ir::Type& type, v1::Type& message) {
  message.set_dtype(static_cast<int>(type.dtype));
  message.mutable_shape()->Add(type.shape.begin(), type.shape.end());
}

void encode(const ir::Graph& graph, v1::Graph& message) {
  std::vector<int> first_results{0};
  const auto add = [&](const ir::Values& values, google::protobuf::RepeatedField<std::int32_t>* numbers) {
    for (const ir::Value value : values) numbers->Add(first_results[value.node->id] + value.index);
  };
  for (const ir::Node& node : graph.nodes()) {
    v1::Node& written = *message.add_nodes();
    written.set_op(std::string(node.op->name));
    written.set_scope(node.scope);
    add(node.inputs, written.mutable_inputs());
    for (const auto& [name, item] : node.attributes.items) {
      v1::Attribute& attribute = *written.add_attributes();
      attribute.set_name(name);
      encode(item, attribute);
    }
    first_results.push_back(first_results.back() + static_cast<int>(node.types.size()));
  }
  add(graph.parameters, message.mutable_parameters());
  add(graph.results, message.mutable_results());
}

ir::Type decode(const v1::Type& message) {
  if (message.dtype() < 0 || message.dtype() > static_cast<int>(float32))
    refuse("there is no dtype {}", message.dtype());
  ir::Type type{static_cast<DType>(message.dtype()), {message.shape().begin(), message.shape().end()}};
  ir::verify(type);
  return type;
}

ir::Body decode(const v1::Graph& message, const GraphLimits& limits) {
  return GraphReader(limits).read(message, 0);
}

}  // namespace octavo::worker
