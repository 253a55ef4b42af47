#pragma once

#include <algorithm>

#include "base/numbers.h"
#include "engine/cpu/kernels/matmul/matmul.h"

namespace octavo::cpu {

/// One axis, in pieces of one length but for the last.
struct Partition {
  std::int64_t size = 0, piece = 1;

  std::int64_t count() const { return divide_up(size, piece); }
  std::int64_t start(std::int64_t index) const { return index * piece; }
  std::int64_t length(std::int64_t index) const { return std::min(piece, size - start(index)); }
};

/// At most `count` pieces, as even as they can be while they are multiples of `unit`.
inline Partition partition(std::int64_t size, std::int64_t count, std::int64_t unit) {
  return {size, round_up(divide_up(size, count), unit)};
}

/// The threads that a matmul has enough work for.
int threads_for(const Matmul& matmul);

/// Where the depth is cut, each piece has a whole result of its own. This sums them, into the first.
void add_partial_results(const Matmul& matmul, int threads, float* results, std::int64_t pieces,
                         const Epilogue& to);

/// Shares a matmul with no size of zero among threads, each of which runs `multiply` on its pieces.
class DenseMatmul {
 public:
  explicit DenseMatmul(const Matmul& matmul);

  std::int64_t scratch_bytes() const;
  /// An estimate of how long it takes.
  double cycles() const { return cycles(cuts_); }
  bool cuts_depth() const { return cuts_.depth.count() > 1; }
  /// The operands are those of the first product of the stack. C may be its own ReLU mask.
  void run(const Factor& a, const Factor& b, const Epilogue& c, std::byte* scratch,
           const float* packed_b = nullptr) const;

 private:
  struct Cuts {
    Partition rows, depth, columns;
  };

  double cycles(const Cuts& cuts) const;
  /// Whether a task keeps its sums apart until the end, because they would overwrite the mask.
  bool spares_mask() const;
  std::int64_t bytes_per_thread() const;

  Matmul matmul_;
  int threads_;
  Cuts cuts_;
};

}  // namespace octavo::cpu
