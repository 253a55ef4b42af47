// Loops, and the ops through which replicas meet.

#include <fmt/core.h>

#include "engine/xla/stablehlo/lowering.h"
#include "ir/build.h"

namespace octavo::xla {
namespace {

Terms write_while(Writer& out, const Terms& initial, const std::function<Term(const Terms&)>& goes_on,
                  const std::function<Terms(const Terms&)>& step) {
  const ir::Types types = types_of(initial);
  const std::string condition = out.region(types, [&](const Terms& state) { return Terms{goes_on(state)}; });
  return out.op("while", initial, types, {}, {condition, out.region(types, step)});
}

/// Applies `step` to the state `count` times, with the index of each pass. XLA recognises this form, and so
/// knows the length of a loop whose count is a constant.
Terms counted_loop(Writer& out, const Term& count, const Terms& initial,
                   const std::function<Terms(const Term& index, const Terms& state)>& step) {
  const auto is_below_count = [&](const Terms& state) { return out.compare("LT", state[0], count); };
  const auto counted_step = [&](const Terms& state) {
    const Terms next_index = out.op("add", {state[0], out.scalar(int32, 1)}, {count.type});
    return joined(next_index, step(state[0], subvector(state, 1)));
  };
  return subvector(
      write_while(out, joined(Terms{out.scalar(int32, 0)}, initial), is_below_count, counted_step), 1);
}

Terms lower_while(Writer& out, const ir::Node& node, const Terms& x) {
  const ir::LoopAttributes& loop = *node.as(ir::while_op);
  const Terms constants = subvector(x, 0, loop.constants);
  return write_while(
      out, subvector(x, loop.constants), [](const Terms& state) { return state[0]; },
      [&](const Terms& state) { return lower_graph(out, *loop.body, joined(constants, state)); });
}

Terms lower_repeat(Writer& out, const ir::Node& node, const Terms& x) {
  const ir::LoopAttributes& loop = *node.as(ir::repeat_op);
  const Terms constants = subvector(x, 0, loop.constants);
  const Terms carries = subvector(x, std::ssize(constants), loop.carries);
  return counted_loop(out, x.back(), carries, [&](const Term&, const Terms& state) {
    return lower_graph(out, *loop.body, joined(constants, state));
  });
}

/// The state is the carries and then the stacked outputs, which are filled in row by row.
Terms lower_scan(Writer& out, const ir::Node& node, const Terms& x) {
  const ir::ScanAttributes& scan = *node.as(ir::scan_op);
  const std::int64_t constants = scan.loop.constants, carries = scan.loop.carries;
  const auto length = static_cast<double>(scan.length);
  Terms initial = subvector(x, constants, carries);
  for (const ir::Type& stacked : subvector(node.types, carries)) initial.push_back(out.full(stacked, 0));
  if (length == 0) return initial;
  return counted_loop(out, out.scalar(int32, length), initial, [&](const Term& index, const Terms& state) {
    const Term time =
        scan.reverse ? out.value("subtract", {out.scalar(int32, length - 1), index}, index.type) : index;
    Terms arguments = joined(subvector(x, 0, constants), subvector(state, 0, carries));
    for (const Term& sequence : subvector(x, constants + carries))
      arguments.push_back(out.row(sequence, time));
    Terms next = lower_graph(out, *scan.loop.body, arguments);
    for (std::size_t i = carries; i < next.size(); ++i) next[i] = out.with_row(state[i], time, next[i]);
    return next;
  });
}

std::string all_replicas(const Writer& out) {
  return fmt::format("replica_groups = dense<[{}]> : tensor<1x{}xi64>",
                     list_text(index_range(0, out.replicas())), out.replicas());
}

Terms lower_replica_id(Writer& out, const ir::Node&, const Terms&) {
  return {out.convert(out.value("replica_id", {}, {uint32, {}}), int32)};
}

/// One op for each tensor, which XLA merges again. An op with several aborts its compiler, if it is in a loop
/// of known length.
Terms lower_all_reduce(Writer& out, const ir::Node&, const Terms& x) {
  Terms results = x;
  for (Term& term : results) {
    if (term.type.size() == 0 || out.replicas() == 1) continue;
    term =
        out.value("all_reduce", {term}, term.type, all_replicas(out), {out.reducer("add", term.type.dtype)});
  }
  return results;
}

Terms lower_all_gather(Writer& out, const ir::Node& node, const Terms& x) {
  return out.op("all_gather", {out.reshape(x[0], joined(Shape{1}, x[0].shape()))}, node.types,
                "all_gather_dim = 0 : i64, " + all_replicas(out));
}

}  // namespace

Lowerings control_lowerings() {
  return {{&ir::scan_op, lower_scan},
          {&ir::repeat_op, lower_repeat},
          {&ir::while_op, lower_while},
          {&ir::replica_id_op, lower_replica_id},
          {&ir::all_reduce_op, lower_all_reduce},
          {&ir::all_gather_op, lower_all_gather}};
}

}  // namespace octavo::xla
