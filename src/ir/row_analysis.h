#pragma once

#include <optional>

#include "ir/graph.h"

namespace octavo::ir {

/// An axis that holds the batch's rows, perhaps merged with other axes or several times over: position `i`
/// belongs to row `i / inner % capacity`.
struct RowAxis {
  std::int64_t axis = 0, inner = 1;
  std::optional<double> padding{};  // what every element of a padding row is, if that is known
};

/// How the replicas' values relate. A result has the last of these that any operand has.
enum class Spread {
  mirrored,   // the same on all
  statistic,  // the same on all, and computed from a mean or an extreme of the global batch
  varying,
};

struct RowFacts {
  std::vector<RowAxis> axes{};  // several where rows meet rows, as in a matrix of distances
  Spread spread = Spread::mirrored;
};

/// Follows a batch's rows through a graph that is still growing. Rows are lost where an op moves them along
/// their axis, sums over them or sends them to other replicas.
class RowAnalysis {
 public:
  /// `capacity` is the batch's rows on one replica, padding included.
  RowAnalysis(const Graph& graph, std::int64_t capacity) : graph_(graph), capacity_(capacity) {}

  std::int64_t capacity() const { return capacity_; }

  RowFacts facts_of(Value x);
  /// Says what cannot be derived. Nothing may have read `x` yet.
  void declare(Value x, RowFacts facts) { facts_[x] = std::move(facts); }

 private:
  const Graph& graph_;
  std::int64_t capacity_;
  ValueMap<RowFacts> facts_;
  int visited_ = 0;  // nodes
};

/// Adds the axes that `axes` lacks.
void merge_row_axes(std::vector<RowAxis>& axes, const std::vector<RowAxis>& more);

}  // namespace octavo::ir
