#pragma once

#include <cstdint>

namespace octavo::ir {

/// While it lasts, this thread may add only so many nodes to graphs. A short file could otherwise ask for a
/// gradient of a gradient dozens of times over. One that is made inside another changes nothing.
class NodeBudget {
 public:
  explicit NodeBudget(std::int64_t most);
  NodeBudget(const NodeBudget&) = delete;
  NodeBudget& operator=(const NodeBudget&) = delete;
  ~NodeBudget();

  static void count_node();

 private:
  std::int64_t most_, count_ = 0;
};

}  // namespace octavo::ir
