// The backward pass. Blocks of rows go back through time and leave the gates' gradients at every position;
// the gradients of the weights and the input are then matmuls over all positions or tokens.

#include <cstring>
#include <numeric>

#include "engine/cpu/kernels/recurrent/weights.h"
#include "engine/cpu/parallel.h"

namespace octavo::cpu::recurrent {
namespace {

struct Scratch {
  Scratch(const Recurrence& r, BumpAllocator& memory)
      : states(r, memory),
        products(take_product_scratch(r, memory)),
        weight_gradient(r, memory, products),
        transposed(memory.take(r.padded(std::max(r.features, r.units)) * r.gate_width)),
        gates(memory.take_rows(r.threads * r.block_rows, gate_slots * r.padded_units)),
        input_gradients(memory.take_rows(r.threads * chunk_rows, r.padded(r.features))),
        token_bounds(memory.take<std::int32_t>(r.most_tokens() + 1)),
        positions_by_token(memory.take<std::int32_t>(r.embedded() ? r.positions() : 0)),
        token_gradients(memory.take_rows(r.most_tokens(), r.gate_width)) {}

  States states;
  Rows products;
  WeightGradient weight_gradient;
  float* transposed;            // the recurrent kernel, and later the kernel
  Rows gates, input_gradients;  // a part for each thread
  std::int32_t *token_bounds, *positions_by_token;
  Rows token_gradients;
};

class BackwardPass {
 public:
  BackwardPass(const Recurrence& recurrence, const Ints& wanted, const Call& call, const Scratch& scratch,
               const Workspace& workspace)
      : r_(recurrence),
        wanted_(wanted),
        call_(call),
        s_(scratch),
        w_(workspace),
        first_cotangent_(r_.first_cotangent()) {}

  void run() const {
    Gates(r_, call_.in(recurrent_operand), r_.units, r_.cell.recurrent_order)
        .pack(true, s_.transposed, s_.products);
    parallel_for(r_.threads, r_.blocks(), [&](std::int64_t block, int thread) {
      for (std::int64_t i = r_.first_track(block); i < r_.first_track(block + 1); ++i) {
        s_.states.read(call_, first_cotangent_, w_.tracks[i].row, i);
      }
      const Worker worker{thread, r_.blocks() == 1 ? r_.step_threads : 1};
      w_.for_each_step_backward(block, [&](const Step& step) { backward_step(step, worker); });
    });
    run_prefix();
    write_state_gradients();
    const bool takes_both = WeightGradient::takes_both_kernels(r_);
    if (!takes_both) differentiate_recurrent_matmul();
    if (takes_both || wanted_[input_operand] || wanted_[kernel_operand] || wanted_[bias_operand])
      differentiate_projection(takes_both ? recurrent_factor() : WeightGradient::Factor{});
  }

 private:
  float* gradient(int operand) const { return wanted_[operand] ? call_.out(operand) : nullptr; }

  void add_output_cotangents(const Track& track, std::int64_t begin, std::int64_t end, float* dh) const {
    const ConstRows cotangents{call_.in(first_cotangent_ + r_.cell.states), r_.units};
    for (std::int64_t t = begin; t < end; ++t)
      r_.loops.add(cotangents[track.row * r_.length + t], dh, r_.units);
  }

  void backward_step(const Step& step, Worker worker) const {
    const Rows gates = s_.gates.from(worker.thread * r_.block_rows);
    const Rows dh = s_.states.state(0).from(step.first), dc = s_.states.state(1).from(step.first);
    for (std::int64_t i = 0; r_.sequences && i < step.count; ++i) {
      const Track& track = w_.tracks[step.first + i];
      add_output_cotangents(track, w_.source_time(track, step.time), w_.source_time(track, step.time + 1),
                            dh[i]);
    }
    r_.cell_step.backward(
        {nullptr, step.count, r_.padded_units, gates, dh, dc, w_.saved.from(step.position)});
    const std::int64_t earlier = std::min(step.count, step.position);
    multiply_on(worker.matmul_threads, {.rows = step.count,
                                        .depth = r_.gate_width,
                                        .columns = r_.padded_units,
                                        .a = MatrixView{gates.data, gates.stride},
                                        .c = {.data = dh.data, .stride = dh.stride, .accumulate = true},
                                        .packed_b = s_.transposed,
                                        .upcoming = w_.saved.from(step.position - earlier).region(earlier)});
  }

  /// Gradients are linear in the cotangents, so the leader takes the sum for all tracks that share a step.
  void run_prefix() const {
    const std::int64_t leader = r_.batch - 1;
    float* total = s_.states.all[leader];
    std::int64_t joined = leader;
    for (std::int64_t t = w_.prefix_length() - 1; t >= 0; --t) {
      while (joined > 0 && w_.tracks[joined - 1].start > t)
        r_.loops.add(s_.states.all[--joined], total, s_.states.width);
      for (std::int64_t i = joined; r_.sequences && i < leader; ++i)
        add_output_cotangents(w_.tracks[i], t, t + 1, total);
      backward_step(w_.prefix_step(t), {0, r_.step_threads});
    }
  }

  /// No prefix is shared if these are wanted.
  void write_state_gradients() const {
    for (int i = 0; i < r_.cell.states; ++i) {
      const Rows out{gradient(first_state_operand + i), r_.units};
      if (out.data == nullptr) continue;
      for (std::int64_t index = 0; index < r_.batch; ++index) {
        const Track& track = w_.tracks[index];
        std::copy_n(s_.states.state(i)[index], r_.units, out[track.row]);
        // Leading masked steps output the initial h.
        if (i == 0 && r_.sequences)
          add_output_cotangents(track, 0, w_.source_time(track, track.start), out[track.row]);
      }
    }
  }

  WeightGradient::Factor recurrent_factor() const {
    return {{w_.saved.from(0, previous_h_slot * r_.padded_units)}, r_.units, gradient(recurrent_operand)};
  }

  void differentiate_recurrent_matmul() const {
    const bool has_bias = r_.cell.has_recurrent_bias && wanted_[bias_operand];
    s_.weight_gradient.compute(
        {.factors = {recurrent_factor()},
         .gate_gradients = w_.saved,
         .count = w_.positions(),
         .order = r_.cell.recurrent_order,
         .bias = has_bias ? gradient(bias_operand) + r_.cell.gates * r_.units : nullptr});
  }

  /// `also` has the same gates' gradients, or is empty.
  void differentiate_projection(const WeightGradient::Factor& also) const {
    ConstRows gates = w_.saved.from(0, r_.cell.first_input_slot * r_.padded_units);
    if (r_.embedded()) gates = sum_by_token(gates);
    const std::int64_t count = r_.embedded() ? *w_.token_count : w_.positions();
    const WeightGradient::Factor own{input_rows(call_, w_), r_.features, gradient(kernel_operand)};
    s_.weight_gradient.compute({.factors = {own, also},
                                .gate_gradients = gates,
                                .count = count,
                                .order = input_order,
                                .bias = gradient(bias_operand)});
    if (wanted_[input_operand]) write_input_gradient(gates, count);
  }

  ConstRows sum_by_token(ConstRows gates) const {
    const std::int64_t tokens = *w_.token_count;
    const auto positions = static_cast<std::int32_t>(w_.positions());
    std::int32_t* bounds = s_.token_bounds;
    std::fill_n(bounds, tokens + 1, 0);
    for (std::int32_t i = 0; i < positions; ++i) ++bounds[w_.token_at[i]];
    std::partial_sum(bounds, bounds + tokens + 1, bounds);
    for (std::int32_t i = positions - 1; i >= 0; --i) s_.positions_by_token[--bounds[w_.token_at[i]]] = i;

    parallel_ranges(r_.threads, tokens, chunk_rows, [&](std::int64_t begin, std::int64_t end) {
      r_.loops.sum_groups({gates, s_.positions_by_token, bounds + begin, s_.token_gradients.from(begin),
                           end - begin, r_.gate_width});
    });
    return s_.token_gradients;
  }

  void write_input_gradient(ConstRows gates, std::int64_t count) const {
    const Rows out{gradient(input_operand), r_.features};
    constexpr std::int64_t floats_per_task = 1 << 16;
    // Unused tokens and masked steps get no gradient below.
    const std::int64_t zeroed_rows = r_.masked && !r_.embedded() ? r_.positions() : r_.vocabulary;
    parallel_ranges(
        r_.threads, zeroed_rows * r_.features, floats_per_task,
        [&](std::int64_t begin, std::int64_t end) { std::fill(out.data + begin, out.data + end, 0.0F); });
    Gates(r_, call_.in(kernel_operand), r_.features, input_order).pack(true, s_.transposed, s_.products);
    parallel_for(r_.threads, divide_up(count, chunk_rows), [&](std::int64_t chunk, int thread) {
      const std::int64_t first = chunk * chunk_rows, rows = std::min(chunk_rows, count - first);
      const Rows padded = s_.input_gradients.from(thread * chunk_rows);
      multiply({.rows = rows,
                .depth = r_.gate_width,
                .columns = r_.padded(r_.features),
                .a = MatrixView{gates[first], gates.stride},
                .c = {padded.data, padded.stride},
                .packed_b = s_.transposed});
      for (std::int64_t i = 0; i < rows; ++i) {
        const std::int64_t row = w_.sources[first + i];
        if (r_.embedded() && (row < 0 || row == r_.vocabulary)) continue;  // as scatter_add drops it
        std::copy_n(padded[i], r_.features, out[row]);
      }
    });
  }

  const Recurrence& r_;
  const Ints& wanted_;
  const Call& call_;
  const Scratch& s_;
  const Workspace& w_;
  int first_cotangent_;
};

}  // namespace

Kernel make_backward(const ir::Node& node) {
  const FusedGradientAttributes& attributes = *node.as(backward_op);
  const Recurrence r(types_of(node.inputs), attributes.forward);
  const auto run = [r, wanted = attributes.wanted, bytes = node.types.back().bytes()](const Call& call) {
    // They differ only if another gradient still needs what was saved.
    if (call.outputs.back() != call.inputs.back())
      std::memcpy(call.outputs.back(), call.inputs.back(), bytes);
    BumpAllocator memory(call.scratch), saved(call.outputs.back());
    const Scratch scratch(r, memory);
    const Workspace workspace(r, saved);
    BackwardPass(r, wanted, call, scratch, workspace).run();
  };
  const Overwrite workspace{static_cast<int>(node.inputs.size()) - 1,
                            static_cast<int>(node.types.size()) - 1};
  return {.run = run, .scratch_bytes = measure<Scratch>(r), .overwrites = {workspace}};
}

}  // namespace octavo::cpu::recurrent
