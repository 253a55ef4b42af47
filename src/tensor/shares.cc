#include "tensor/shares.h"

#include "ir/build.h"
#include "octavo/ops.h"
#include "octavo/replica.h"
#include "tensor/row_tracking.h"
#include "tensor/trace.h"

namespace octavo {
namespace {

class TermSharer {
 public:
  explicit TermSharer(Trace& trace) : trace_(trace) {}

  ir::Value share_of(ir::Value x) {
    if (const auto found = shares_.find(x); found != shares_.end()) return found->second;
    return shares_[x] = computed_share(x);
  }

 private:
  ir::RowFacts facts_of(ir::Value x) const { return row_facts(trace_.wrap(x)); }
  bool is_mirrored(ir::Value x) const { return facts_of(x).spread == ir::Spread::mirrored; }

  /// Whether the node is linear in those operands that depend on the batch.
  bool combines_terms(const ir::Node& node) const {
    if (node.is(ir::multiply_op)) return is_mirrored(node.inputs[0]) || is_mirrored(node.inputs[1]);
    if (node.is(ir::divide_op)) return is_mirrored(node.inputs[1]);
    return node.is(ir::add_op) || node.is(ir::subtract_op) || node.is(ir::negate_op) ||
           node.is(ir::convert_op) || node.is(ir::reshape_op);
  }

  ir::Value computed_share(ir::Value x) {
    const ir::RowFacts facts = facts_of(x);
    if (facts.spread == ir::Spread::mirrored || !facts.axes.empty() || !is_floating(x.dtype())) return x;
    if (x.type().size() == 1 && combines_terms(*x.node)) {
      ir::Values terms;
      for (const ir::Value term : x.node->inputs) terms.push_back(share_of(term));
      return terms == x.node->inputs ? x : x.graph().add_like(*x.node, terms)[0];
    }
    return facts.spread == ir::Spread::statistic ? trace_.value_of(even_share(trace_.wrap(x))) : x;
  }

  Trace& trace_;
  ir::ValueMap<ir::Value> shares_;
};

}  // namespace

Tensor even_share(const Tensor& whole) {
  if (replica_count() == 1) return whole;
  return copy_with_row_facts(whole / replica_count(), {.spread = ir::Spread::varying});
}

Tensor as_share(const Tensor& loss) {
  if (replica_count() == 1) return loss;
  return lift([](ir::Value v) { return TermSharer(*Trace::current()).share_of(v); }, loss);
}

}  // namespace octavo
