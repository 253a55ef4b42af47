// The forward pass. Each thread takes a block of rows through all of its steps.

#include "engine/cpu/kernels/recurrent/weights.h"
#include "engine/cpu/parallel.h"

namespace octavo::cpu::recurrent {
namespace {

/// Steps of a block whose float inputs are projected together.
std::int64_t chunk_steps(const Recurrence& r) {
  return std::min(r.length, divide_up(chunk_rows, r.block_rows));
}
std::int64_t rows_per_projection(const Recurrence& r) {
  return r.embedded() ? chunk_rows : chunk_steps(r) * r.block_rows;
}

/// Keeps the threads in different cache lines.
std::int64_t projected_per_thread(const Recurrence& r) { return round_up(r.block_rows, 4); }

/// The positions whose float inputs a thread has projected, among those of its block.
struct Chunk {
  std::int64_t begin = 0, end = 0, block_end = 0;
};

struct Scratch {
  Scratch(const Recurrence& r, BumpAllocator& memory)
      : planner(r, memory),
        states(r, memory),
        products(take_product_scratch(r, memory)),
        kernel(memory.take(r.features * r.gate_width)),
        recurrent_kernel(memory.take(r.units * r.gate_width)),
        bias(memory.take(r.gate_width)),
        recurrent_bias(r.cell.has_recurrent_bias ? memory.take(r.gate_width) : nullptr),
        step_inputs(memory.take<Projected>(r.threads * projected_per_thread(r))),
        gates(memory.take_rows(r.threads * r.block_rows, r.gate_width)),
        inputs(memory.take_rows(r.threads * rows_per_projection(r), r.features)),
        projected(memory.take_rows(r.embedded() ? r.most_tokens() : r.threads * rows_per_projection(r),
                                   r.gate_width)) {}

  BatchPlanner planner;
  States states;
  Rows products;
  float *kernel, *recurrent_kernel, *bias, *recurrent_bias;
  Projected* step_inputs;  // this and the next two have a part for each thread
  Rows gates, inputs;
  Rows projected;  // a row for each token, or a chunk for each thread
};

class ForwardPass {
 public:
  ForwardPass(const Recurrence& recurrence, const Call& call, const Scratch& scratch,
              const Workspace& workspace)
      : r_(recurrence), call_(call), s_(scratch), w_(workspace), inputs_(input_rows(call, workspace)) {}

  void run() const {
    s_.planner.plan(call_, w_);
    pack_weights();
    if (r_.embedded()) project_tokens();
    for (std::int64_t i = 0; i < r_.batch; ++i)
      s_.states.read(call_, first_state_operand, w_.tracks[i].row, i);
    if (!r_.masked) run_prefix();
    parallel_for(r_.threads, r_.blocks(), [&](std::int64_t block, int thread) {
      const Worker worker{thread, r_.blocks() == 1 ? r_.step_threads : 1};
      Chunk chunk{.block_end = w_.block_positions[block + 1]};
      w_.for_each_step(block, [&](const Step& step) {
        if (r_.embedded()) {
          find_token_inputs(step, worker);
        } else {
          find_float_inputs(step, worker, chunk);
        }
        forward_step(step, worker);
      });
      for (std::int64_t i = r_.first_track(block); i < r_.first_track(block + 1); ++i) write_results(i);
    });
  }

 private:
  void pack_weights() const {
    const GateOrder& order = r_.cell.recurrent_order;
    Gates(r_, call_.in(kernel_operand), r_.features, input_order).pack(false, s_.kernel, s_.products);
    Gates(r_, call_.in(recurrent_operand), r_.units, order).pack(false, s_.recurrent_kernel, s_.products);
    Gates(r_, call_.in(bias_operand), 1, input_order).read({0, 0, 1, r_.gate_width}, s_.bias, 0);
    if (r_.cell.has_recurrent_bias)
      Gates(r_, call_.in(bias_operand), 2, order).read({1, 0, 1, r_.gate_width}, s_.recurrent_bias, 0);
  }

  /// Multiplies some of the input rows by the kernel.
  void project(std::int64_t first, std::int64_t count, Rows out, Worker worker) const {
    const Rows gathered = s_.inputs.from(worker.thread * rows_per_projection(r_));
    r_.loops.gather(inputs_.from(first), count, r_.features, gathered);
    multiply_on(worker.matmul_threads, {.rows = count,
                                        .depth = r_.features,
                                        .columns = r_.gate_width,
                                        .a = MatrixView{gathered.data, gathered.stride},
                                        .c = {.data = out.data, .stride = out.stride, .bias = s_.bias},
                                        .packed_b = s_.kernel});
  }

  void project_tokens() const {
    const std::int64_t tokens = *w_.token_count;
    parallel_for(r_.threads, divide_up(tokens, chunk_rows), [&](std::int64_t chunk, int thread) {
      const std::int64_t first = chunk * chunk_rows;
      project(first, std::min(chunk_rows, tokens - first), s_.projected.from(first), {thread, 1});
    });
  }

  Projected* step_inputs(Worker worker) const {
    return s_.step_inputs + worker.thread * projected_per_thread(r_);
  }

  void find_token_inputs(const Step& step, Worker worker) const {
    Projected* found = step_inputs(worker);
    const std::int64_t last = w_.positions() - 1;
    for (std::int64_t i = 0, position = step.position; i < step.count; ++i, ++position) {
      found[i] = {s_.projected[w_.token_at[position]],
                  s_.projected[w_.token_at[std::min(position + step.count, last)]]};
    }
  }

  void find_float_inputs(const Step& step, Worker worker, Chunk& chunk) const {
    const Rows projected = s_.projected.from(worker.thread * rows_per_projection(r_));
    if (step.position + step.count > chunk.end) {
      chunk.begin = step.position;
      chunk.end = std::min(chunk.block_end, chunk.begin + rows_per_projection(r_) / step.count * step.count);
      project(chunk.begin, chunk.end - chunk.begin, projected, worker);
    }
    const Rows now = projected.from(step.position - chunk.begin);
    const Rows next = step.position + 2 * step.count <= chunk.end ? now.from(step.count) : projected;
    Projected* found = step_inputs(worker);
    for (std::int64_t i = 0; i < step.count; ++i) found[i] = {now[i], next[i]};
  }

  void forward_step(const Step& step, Worker worker) const {
    const Rows gates = s_.gates.from(worker.thread * r_.block_rows), saved = w_.saved.from(step.position);
    const Rows h = s_.states.state(0).from(step.first), c = s_.states.state(1).from(step.first);
    multiply_on(worker.matmul_threads,
                {.rows = step.count,
                 .depth = r_.units,
                 .columns = r_.gate_width,
                 .a = MatrixView{h.data, h.stride},
                 .c = {.data = gates.data, .stride = gates.stride, .bias = s_.recurrent_bias},
                 .packed_b = s_.recurrent_kernel,
                 .upcoming = saved.region(step.count)});
    r_.cell_step.forward({step_inputs(worker), step.count, r_.padded_units, gates, h, c, saved});
    for (std::int64_t i = 0; r_.sequences && i < step.count; ++i) {
      const Track& track = w_.tracks[step.first + i];
      write_outputs(h[i], track, w_.source_time(track, step.time), w_.source_time(track, step.time + 1));
    }
  }

  /// A state is also the output of the masked steps that follow it.
  void write_outputs(const float* h, const Track& track, std::int64_t begin, std::int64_t end) const {
    for (std::int64_t time = begin; time < end; ++time) std::copy_n(h, r_.units, outputs(track)[time]);
  }

  /// Runs the leader up to its start, and hands its state to each other track at theirs.
  void run_prefix() const {
    const std::int64_t leader = r_.batch - 1;
    const Worker worker{0, r_.step_threads};
    std::int64_t time = 0;
    for (std::int64_t i = 0; i < r_.batch; ++i) {
      for (; time < w_.tracks[i].start; ++time) {
        find_token_inputs(w_.prefix_step(time), worker);
        forward_step(w_.prefix_step(time), worker);
      }
      if (time > 0 && i != leader) std::copy_n(s_.states.all[leader], s_.states.width, s_.states.all[i]);
    }
  }

  void write_results(std::int64_t index) const {
    const Track& track = w_.tracks[index];
    for (int i = 0; i < r_.cell.states; ++i) {
      std::copy_n(s_.states.state(i)[index], r_.units, call_.out(i) + track.row * r_.units);
    }
    if (r_.sequences && r_.masked) {
      write_outputs(call_.in(first_state_operand) + track.row * r_.units, track, 0,
                    w_.source_time(track, track.start));
    } else if (r_.sequences && &track != &w_.leader()) {
      std::copy_n(outputs(w_.leader()).data, track.start * r_.units, outputs(track).data);
    }
  }

  Rows outputs(const Track& track) const {
    return Rows{call_.out(r_.cell.states), r_.units}.from(track.row * r_.length);
  }

  const Recurrence& r_;
  const Call& call_;
  const Scratch& s_;
  const Workspace& w_;
  InputRows inputs_;
};

}  // namespace

Kernel make_forward(const ir::Node& node) {
  const Recurrence r(types_of(node.inputs), *node.as(forward_op));
  const auto run = [r](const Call& call) {
    BumpAllocator memory(call.scratch), result(call.outputs.back());
    const Scratch scratch(r, memory);
    const Workspace workspace(r, r.saves ? result : memory);
    ForwardPass(r, call, scratch, workspace).run();
  };
  return {.run = run, .scratch_bytes = measure<Scratch>(r) + (r.saves ? 0 : measure<Workspace>(r))};
}

}  // namespace octavo::cpu::recurrent
