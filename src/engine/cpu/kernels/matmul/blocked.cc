// Where zeros are skipped, a task computes one tile of the result in memory of its own. It lists the nonzeros
// of one block of the left operand at a time, and passes them over each panel of the right operand.

#include <algorithm>
#include <memory>
#include <utility>

#include "engine/cpu/kernels/matmul/plan.h"
#include "engine/cpu/parallel.h"

namespace octavo::cpu {
namespace {

/// Where the parts of one thread's scratch memory start, in bytes.
struct Workspace {
  Workspace(const Tiling& tiling, const MicroKernels& routines) {
    const auto take = [&](std::int64_t size) {
      const std::int64_t start = bytes;
      bytes += round_up(size, 64);
      return start;
    };
    const std::int64_t rows = tiling.rows.length(0);
    const std::int64_t elements = rows * routines.panel_depth + Nonzeros::slack;
    values = take(elements * 4);
    columns = take(elements);
    ends = take(rows * 4);
    panel = take(routines.panel_depth * routines.panel_width * 4);
    spare = take(rows * std::max(routines.panel_depth, routines.panel_width) * 4);
    sums = take(rows * tiling.columns.piece * 4);
    sum_rows = rows;
  }

  std::int64_t bytes = 0;
  std::int64_t values, columns, ends;  // of the block
  std::int64_t panel, spare, sums;
  std::int64_t sum_rows;  // each panel has this many rows of sums to itself
};

/// One tile of the result, over one piece of the depth.
struct Task {
  const MicroKernels& kernels;
  const Packing& packing;
  const Workspace& workspace;
  std::byte* memory;
  Method method;
  bool outgrows_caches;
  MatrixView left, right;
  Epilogue destination;  // not swapped, even if the operands are
  std::int64_t rows;
  Partition blocks, panels;  // of the depth and the columns

  void run() const {
    for (std::int64_t block = 0; block < blocks.count(); ++block) {
      prepare(block);
      for (std::int64_t panel = 0; panel < panels.count(); ++panel) {
        multiply(block, panel);
        if (block + 1 == blocks.count()) finish(panel);
      }
    }
  }

 private:
  template <class T = float>
  T* at(std::int64_t offset) const {
    return reinterpret_cast<T*>(memory + offset);
  }

  Nonzeros nonzeros() const {
    return {at(workspace.values), at<std::uint8_t>(workspace.columns), at<std::int32_t>(workspace.ends)};
  }
  float* sums_of(std::int64_t panel) const {
    return at(workspace.sums) + panels.start(panel) * workspace.sum_rows;
  }
  MatrixView block_source(std::int64_t block) const { return left.from(0, blocks.start(block)); }
  MatrixView panel_source(std::int64_t block, std::int64_t panel) const {
    return right.from(blocks.start(block), panels.start(panel));
  }
  Epilogue destination_of(std::int64_t panel) const {
    return method.swapped ? destination.from(panels.start(panel), 0)
                          : destination.from(0, panels.start(panel));
  }

  /// Empty for cached rows that follow one another, because the processor fetches those in time by itself.
  Region region_of(MatrixView matrix, std::int64_t height, std::int64_t width) const {
    if (matrix.transposed) std::swap(height, width);
    return {matrix.data, matrix.stride, matrix.stride == width && !outgrows_caches ? 0 : height, width};
  }

  /// The next panel, and then this panel's share of the next block or, after the last, its destination.
  Upcoming upcoming(std::int64_t block, std::int64_t panel) const {
    Upcoming regions;
    const std::int64_t next_panel = (panel + 1) % panels.count(),
                       next_block = block + (next_panel == 0 ? 1 : 0);
    if (next_block < blocks.count()) {
      regions[0] = region_of(panel_source(next_block, next_panel), blocks.length(next_block),
                             panels.length(next_panel));
    }
    if (block + 1 < blocks.count()) {
      const Region all = region_of(block_source(block + 1), rows, blocks.length(block + 1));
      const std::int64_t first = all.rows * panel / panels.count(),
                         last = all.rows * (panel + 1) / panels.count();
      regions[1] = {all.data + first * all.stride, all.stride, last - first, all.columns};
    } else {
      const Epilogue to = destination_of(panel);
      regions[1] = region_of({to.data, to.stride, method.swapped}, rows, panels.length(panel));
      if (to.relu_mask != nullptr && to.relu_mask != to.data) {
        regions[2] = region_of({to.relu_mask, to.stride, method.swapped}, rows, panels.length(panel));
      }
    }
    return regions;
  }

  void pack_block(std::int64_t block, float* to) const {
    packing.pack(block_source(block), rows, blocks.length(block), to, kernels.panel_depth);
  }

  void prepare(std::int64_t block) const {
    MatrixView source = block_source(block);
    if (source.transposed) {
      pack_block(block, at(workspace.spare));
      source = {at(workspace.spare), kernels.panel_depth};
    }
    packing.list_nonzeros(source.data, source.stride, rows, blocks.length(block), nonzeros());
  }

  void multiply(std::int64_t block, std::int64_t panel) const {
    float* const copy = at(workspace.panel);
    const std::int64_t depth = blocks.length(block), columns = panels.length(panel);
    // What lies past the last column only reaches sums that are dropped, but `is_finite` would see it.
    if (columns < panels.piece) std::fill_n(copy, depth * panels.piece, 0.0F);
    packing.pack(panel_source(block, panel), depth, columns, copy, panels.piece);
    const PanelMatmul matmul{copy, sums_of(panel), rows, depth, block == 0, upcoming(block, panel)};

    if (kernels.is_finite(copy, depth)) return kernels.sparse(nonzeros(), matmul);
    pack_block(block, at(workspace.spare));
    kernels.dense(at(workspace.spare), matmul);
  }

  void finish(std::int64_t panel) const {
    const std::int64_t width = panels.length(panel);
    if (!method.swapped) return finish_sums(sums_of(panel), panels.piece, rows, width, destination_of(panel));
    packing.pack({sums_of(panel), panels.piece, true}, width, rows, at(workspace.spare), rows);
    finish_sums(at(workspace.spare), rows, width, rows, destination_of(panel));
  }
};

class BlockedMatmul {
 public:
  explicit BlockedMatmul(const Matmul& matmul)
      : matmul_(matmul),
        plan_(matmul),
        workspaces_{Workspace(plan_.tiling(false), kernels_), Workspace(plan_.tiling(true), kernels_)} {}

  std::int64_t scratch_bytes() const {
    const auto needed = [&](bool swapped) {
      const std::int64_t depth_pieces = plan_.tiling(swapped).depth.count();
      return plan_.threads() * workspace(swapped).bytes +
             (depth_pieces > 1 ? depth_pieces * result_size() * 4 : 0);
    };
    return std::max({plan_.dense().scratch_bytes(), needed(false), needed(true)});
  }

  void run(const Call& call) const {
    const Method method = plan_.choose(call.in(0), call.in(1));
    if (!method.skips_zeros)
      return plan_.dense().run(matmul_.a(call, 0), matmul_.b(call, 0), matmul_.destination(call, 0),
                               call.scratch, matmul_.packed_b ? call.in(call.inputs.size() - 1) : nullptr);
    const Tiling& tiling = plan_.tiling(method.swapped);
    parallel_for(plan_.threads(), matmul_.stack * tiling.tasks_per_matrix(),
                 [&](std::int64_t index, int thread) { task(call, method, index, thread).run(); });
    if (tiling.depth.count() == 1) return;
    add_partial_results(matmul_, plan_.threads(), partial_result(call, method.swapped, 0).data,
                        tiling.depth.count(), matmul_.destination(call, 0));
  }

 private:
  const Workspace& workspace(bool swapped) const { return workspaces_[swapped ? 1 : 0]; }
  std::int64_t result_size() const { return matmul_.stack * matmul_.rows * matmul_.columns; }
  bool outgrows_caches() const {
    constexpr std::int64_t cached_floats = 1 << 22;
    return result_size() + matmul_.stack * matmul_.depth * (matmul_.rows + matmul_.columns) > cached_floats;
  }

  /// Where the depth is cut, each piece has a whole result of its own, after the workspaces.
  Epilogue partial_result(const Call& call, bool swapped, std::int64_t depth_piece) const {
    auto* const first = reinterpret_cast<float*>(call.scratch + plan_.threads() * workspace(swapped).bytes);
    return {first + depth_piece * result_size(), matmul_.columns};
  }

  Task task(const Call& call, Method method, std::int64_t index, int thread) const {
    const bool swapped = method.swapped;
    const Tiling& tiling = plan_.tiling(swapped);
    // What remains of the index is the matrix's place in the stack.
    const auto next = [&](const Partition& partition) {
      const std::int64_t piece = index % partition.count();
      index /= partition.count();
      return piece;
    };
    const std::int64_t across = next(tiling.columns), down = next(tiling.rows),
                       depth_piece = next(tiling.depth);
    const std::int64_t row = tiling.rows.start(down), k = tiling.depth.start(depth_piece),
                       column = tiling.columns.start(across);
    const MatrixView a = matmul_.a(call, index), b = matmul_.b(call, index);
    const Epilogue result = tiling.depth.count() == 1
                                ? matmul_.destination(call, index)
                                : partial_result(call, swapped, depth_piece).from(index * matmul_.rows, 0);
    return {.kernels = kernels_,
            .packing = packing_,
            .workspace = workspace(swapped),
            .memory = call.scratch + thread * workspace(swapped).bytes,
            .method = method,
            .outgrows_caches = outgrows_caches(),
            .left = (swapped ? b.flipped() : a).from(row, k),
            .right = (swapped ? a.flipped() : b).from(k, column),
            .destination = swapped ? result.from(column, row) : result.from(row, column),
            .rows = tiling.rows.length(down),
            .blocks = {tiling.depth.length(depth_piece), tiling.block_depth},
            .panels = {tiling.columns.length(across), kernels_.panel_width}};
  }

  const MicroKernels& kernels_ = micro_kernels();
  const Packing& packing_ = packing_routines();
  Matmul matmul_;
  MatmulPlan plan_;
  std::array<Workspace, 2> workspaces_;
};

}  // namespace

Kernel make_blocked_matmul(const Matmul& matmul) {
  const auto kernel = std::make_shared<const BlockedMatmul>(matmul);
  return {.run = [kernel](const Call& call) { kernel->run(call); }, .scratch_bytes = kernel->scratch_bytes()};
}

}  // namespace octavo::cpu
