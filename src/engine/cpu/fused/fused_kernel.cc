#include "engine/cpu/fused/fused_kernel.h"

#include <optional>

#include "engine/cpu/parallel.h"
#include "ir/build.h"

namespace octavo::cpu {
namespace {

struct Reduction {
  explicit Reduction(const ir::Node& node)
      : fold(find_fold_loop(*node.op, node.types[0].dtype)),
        neutral(neutral_element(node)),
        size(node.types[0].size()) {
    const Shape& shape = node.inputs[0].shape();
    const Ints kept = other_axes(std::ssize(shape), node.attributes.get<ir::AxesAttributes>().axes);
    const Ints kept_strides = Layout::dense(node.types[0].shape).strides;
    Ints strides(shape.size(), 0);
    for (std::size_t i = 0; i < kept.size(); ++i) strides[kept[i]] = kept_strides[i];
    layout = Layout{shape, strides, 0}.collapsed();
  }

  FoldLoop fold;
  Lane neutral;
  std::int64_t size;
  Layout layout;  // from each element of the operand to its total
};

class FusedKernel {
 public:
  FusedKernel(const FusedGroup& group, std::int64_t reductions)
      : reduction_(reductions > 0 ? std::optional(Reduction(*group.nodes.back())) : std::nullopt),
        program_(group, reduction_ ? &reduction_->layout : nullptr),
        reductions_(reductions) {
    // A piece is enough work to repay moving its operands to another core.
    const std::int64_t least =
        threads_ == 1 ? 1 << 17 : std::max<std::int64_t>(1 << 15, (1 << 18) / (program_.loop_count() + 1));
    piece_ = round_up(std::max(least, divide_up(size_, std::max(64, 4 * threads_))), tile_);
    if (reduction_) cut_for(*reduction_);
    if (size_ <= piece_) threads_ = 1;
  }

  const TileProgram& program() const { return program_; }
  std::int64_t scratch_bytes() const {
    return threads_ * program_.workspace_bytes() +
           (partials_ > 0 ? reductions_ * partials_ * partial_stride() * 4 : 0);
  }

  void run(const Call& call) const {
    for (std::int64_t r = 0; r < reductions_; ++r)
      std::fill_n(result(call, r), reduction_->size, reduction_->neutral);
    parallel_for(threads_, divide_up(size_, piece_), [&](std::int64_t piece, int thread) {
      run_piece(call, call.scratch + thread * program_.workspace_bytes(), piece);
    });
    for (std::int64_t r = 0; r < reductions_; ++r) {
      for (std::int64_t piece = 0; piece < partials_; ++piece)
        reduction_->fold(totals(call, r, piece), result(call, r), 1, reduction_->size);
    }
  }

 private:
  std::int64_t partial_stride() const { return round_up(reduction_->size, 16); }

  Lane* result(const Call& call, std::int64_t reduction) const {
    return call.out<Lane>(program_.outputs().size() + reduction);
  }
  Lane* totals(const Call& call, std::int64_t reduction, std::int64_t piece) const {
    if (partials_ == 0) return result(call, reduction);
    Lane* const partials = reinterpret_cast<Lane*>(call.scratch + threads_ * program_.workspace_bytes());
    return partials + (reduction * partials_ + piece) * partial_stride();
  }

  /// Where the first axis is kept, pieces own whole totals. Otherwise each gets partial totals of its own.
  void cut_for(const Reduction& reduction) {
    if (size_ == 0) return;
    if (reduction.layout.strides[0] != 0) {
      piece_ = round_up(piece_, size_ / reduction.layout.shape[0]);
    } else {
      piece_ = std::max(piece_, round_up(16 * reduction.size, tile_));
      partials_ = size_ > piece_ ? divide_up(size_, piece_) : 0;
    }
  }

  void run_piece(const Call& call, std::byte* workspace, std::int64_t piece) const {
    for (std::int64_t r = 0; partials_ > 0 && r < reductions_; ++r)
      std::fill_n(totals(call, r, piece), reduction_->size, reduction_->neutral);
    const std::int64_t end = std::min(size_, (piece + 1) * piece_);
    for (std::int64_t begin = piece * piece_; begin < end;) {
      const std::int64_t stop = std::min(end, round_up(begin + 1, program_.segment()));
      run_within_segment(call, workspace, piece, begin, stop);
      begin = stop;
    }
  }

  void run_within_segment(const Call& call, std::byte* workspace, std::int64_t piece, std::int64_t begin,
                          std::int64_t end) const {
    program_.begin(call, workspace, begin, end - begin);
    const auto fold_all = [&](std::int64_t first, std::int64_t count) {
      for (std::int64_t r = 0; r < reductions_; ++r)
        fold_into(totals(call, r, piece), program_.reduced_lanes(workspace, r), first, count);
    };
    for (std::int64_t first = begin; first < end; first += tile_) {
      const std::int64_t count = std::min(tile_, end - first);
      program_.run(call, workspace, first, count, program_.phase(first - begin));
      if (!program_.repeats_totals()) fold_all(first, count);
    }
    if (program_.repeats_totals()) fold_all(begin, std::min(end - begin, program_.repeating_lanes()));
  }

  void fold_into(Lane* totals, const Lane* lanes, std::int64_t first, std::int64_t count) const {
    const Layout& layout = reduction_->layout;
    layout.for_each_run(first, count, [&](std::int64_t done, std::int64_t at, std::int64_t length) {
      reduction_->fold(lanes + done, totals + at, layout.strides.back(), length);
    });
  }

  std::optional<Reduction> reduction_;
  TileProgram program_;
  std::int64_t reductions_;
  std::int64_t tile_ = program_.tile();

  int threads_ = thread_count();
  std::int64_t size_ = program_.size(), piece_ = 0, partials_ = 0;
};

}  // namespace

Step make_fused_step(const FusedGroup& group) {
  const ir::Node& last = *group.nodes.back();
  ir::Values totals;
  for (const ir::Node* node : group.nodes) {
    if (node->has(ir::Trait::reduction)) totals.push_back(node->result());
  }
  const auto kernel = std::make_shared<const FusedKernel>(group, std::ssize(totals));
  Step step{{.run = [kernel](const Call& call) { kernel->run(call); },
             .scratch_bytes = kernel->scratch_bytes(),
             .overwrites = kernel->program().overwrites()},
            kernel->program().inputs(),
            kernel->program().outputs(),
            &last};
  step.outputs = joined(std::move(step.outputs), totals);
  return step;
}

}  // namespace octavo::cpu
