#include "ir/node_budget.h"

#include "base/fail.h"

namespace octavo::ir {
namespace {

thread_local NodeBudget* outermost_budget = nullptr;

}  // namespace

NodeBudget::NodeBudget(std::int64_t most) : most_(most) {
  if (outermost_budget == nullptr) outermost_budget = this;
}

NodeBudget::~NodeBudget() {
  if (outermost_budget == this) outermost_budget = nullptr;
}

void NodeBudget::count_node() {
  if (outermost_budget != nullptr && ++outermost_budget->count_ > outermost_budget->most_)
    refuse("it expands to more operations than the limit, {}", outermost_budget->most_);
}

}  // namespace octavo::ir
