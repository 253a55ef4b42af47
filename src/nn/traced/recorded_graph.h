#pragma once

// What Python code did to its tensors, as the Python package recorded it. docs/python-code.md has the format.

#include <functional>
#include <vector>

#include "octavo/layer.h"

namespace octavo {

/// What a graph's nodes refer to by number.
struct RecordedParts {
  std::vector<Layer> layers{};
  Variables weights{};
};

struct RecordedValue {
  DType dtype = float32;
  Shape shape{};          // with `none` for what varies
  bool is_batch = false;  // whether only its first axis grows with the batch, and in proportion
};

/// A value is either split, with this replica's padded rows, or whole and the same on all replicas.
struct HeldValue {
  Tensor tensor;
  bool is_split = false;
};
using HeldValues = std::vector<HeldValue>;
using ValueNumbers = std::vector<std::size_t>;

class Replay;
struct RecordedNode;

/// A graph's own nodes, or the body of one of its loops, which can use the values before it.
struct RecordedBlock {
  ValueNumbers parameters;
  std::vector<RecordedNode> nodes;
  ValueNumbers outputs;
};

using NodeComputation = std::function<HeldValues(const RecordedNode&, Replay&)>;

struct RecordedNode {
  std::string line;  // of the Python code
  ValueNumbers inputs, results;
  std::vector<RecordedBlock> blocks;
  NodeComputation compute;
};

class RecordedGraph {
 public:
  /// Refuses a graph that is too large, refers to what does not exist, or has an unsupported operation.
  /// `is_batch` has an item for each input.
  RecordedGraph(const Config& graph, const std::vector<bool>& is_batch, const RecordedParts& parts);

  /// Does the same to these inputs, at their own batch size and lengths. Batches come and go split.
  Tensors replay(const Tensors& inputs) const;
  std::size_t output_count() const { return block_.outputs.size(); }
  bool does_nothing() const { return block_.nodes.empty(); }

 private:
  std::vector<RecordedValue> values_;
  RecordedBlock block_;
  std::vector<std::optional<std::size_t>> masks_;  // of the outputs
};

void require_traced_format(const Config& traced);
RecordedValue read_recorded_value(const Config& given);
/// A number from a file, refused unless it is below `count`.
std::size_t checked_index(const Config& given, std::size_t count, std::string_view what);

}  // namespace octavo
