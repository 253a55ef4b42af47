#pragma once

// The core of the dense matmuls: one product on one thread, in memory that the caller owns.

#include <cstddef>
#include <cstdint>

#include "engine/cpu/kernels/ceiling.h"
#include "engine/cpu/kernels/matmul/arithmetic.h"
#include "engine/cpu/kernels/matmul/prefetcher.h"

namespace octavo::cpu {

/// At least `floats`, and an odd number of cache lines, so that rows this far apart use all of a cache's
/// sets.
constexpr std::int64_t staggered(std::int64_t floats) { return ((floats + 15) / 16 | 1) * 16; }

/// A matrix in row-major memory, or the transpose of one.
struct MatrixView {
  const float* data = nullptr;
  std::int64_t stride = 0;  // between the rows in memory
  bool transposed = false;

  MatrixView from(std::int64_t row, std::int64_t column) const {
    return {data + (transposed ? column * stride + row : row * stride + column), stride, transposed};
  }
  MatrixView flipped() const { return {data, stride, !transposed}; }
};

/// A matrix that is in memory only a block at a time, such as the patches of an image.
class Gather {
 public:
  struct Block {
    std::int64_t row, column, rows, columns;
  };
  virtual void read(const Block& block, float* to, std::int64_t stride) const = 0;

 protected:
  ~Gather() = default;
};

/// A factor of a product.
struct Factor {
  Factor(MatrixView matrix = {}) : view(matrix) {}  // NOLINT(google-explicit-constructor)
  Factor(const Gather& source, bool transposed) : view{nullptr, 0, transposed}, gather(&source) {}

  Factor from(std::int64_t row, std::int64_t column) const {
    Factor rest = *this;
    if (gather == nullptr) rest.view = view.from(row, column);
    rest.first_row += view.transposed ? column : row;
    rest.first_column += view.transposed ? row : column;
    return rest;
  }
  Factor flipped() const {
    Factor other = *this;
    other.view = view.flipped();
    return other;
  }

  MatrixView view;
  const Gather* gather = nullptr;                // takes the place of the view's memory
  std::int64_t first_row = 0, first_column = 0;  // in the gathered matrix
};

/// Where finished sums go, and what is done to them on the way, in this order.
struct Epilogue {
  float* data = nullptr;
  std::int64_t stride = 0;
  float scale = 1;
  bool accumulate = false;      // what `data` holds is added
  const float* bias = nullptr;  // added to every row
  bool relu = false;
  float ceiling = no_ceiling;  // of the ReLU
  /// Laid out as `data`. Results are zero where it is not positive.
  const float* relu_mask = nullptr;
  /// If there are any, row i of the sums goes to row `places[i]` of `data`.
  const std::int32_t* places = nullptr;

  /// For sums to which more will be added.
  Epilogue unfinished() const {
    return {.data = data, .stride = stride, .scale = scale, .accumulate = accumulate, .places = places};
  }
  std::int64_t offset_of(std::int64_t row) const { return (places ? places[row] : row) * stride; }
  Epilogue from(std::int64_t row, std::int64_t column) const {
    const std::int64_t offset = (places ? 0 : row * stride) + column;
    Epilogue rest = *this;
    rest.data += offset;
    if (bias) rest.bias += column;
    if (relu_mask) rest.relu_mask += offset;
    if (places) rest.places += row;
    return rest;
  }
};

/// C = A B, for A of (rows, depth) and B of (depth, columns).
struct Product {
  std::int64_t rows = 0, depth = 0, columns = 0;
  Factor a{}, b{};
  Epilogue c{};
  Arithmetic arithmetic = Arithmetic::fast;
  const float* packed_b = nullptr;  // from `pack_right`, in place of `b`
  Region upcoming{};  // what the caller needs next, which is fetched while the arithmetic hides the wait
};

/// Enough for any product that is no deeper and no wider. It is about as much as one core's own cache at
/// most.
std::int64_t product_scratch_bytes(std::int64_t depth, std::int64_t columns);

/// The scratch memory is aligned to a cache line. None is needed in float32 if B is packed and A is neither
/// gathered nor transposed. C overlaps neither A nor B. It may be its own ReLU mask
/// only if the depth is at most `TileShape::block_depth`.
void multiply(const Product& product, std::byte* scratch = nullptr);

/// Lays out B once for many products of the same depth and arithmetic. The columns from j on, for a multiple
/// j of the tile's width, are packed at `packed_floats(depth, j, arithmetic)`.
std::int64_t packed_floats(std::int64_t depth, std::int64_t columns, Arithmetic arithmetic);
void pack_right(const Factor& b, std::int64_t depth, std::int64_t columns, Arithmetic arithmetic, float* to,
                std::byte* scratch);

/// Takes sums that were made elsewhere through an epilogue.
void finish_sums(const float* sums, std::int64_t stride, std::int64_t rows, std::int64_t columns,
                 const Epilogue& to);

/// How products are cut on this processor. The depth counts words: floats, or pairs of bfloat16.
struct TileShape {
  std::int64_t lanes, rows, columns;  // of a vector, and of the sums that stay in registers
  std::int64_t block_depth;           // of the rows of A that stay in the first-level cache
  std::int64_t block_words;           // of the part of B that stays in the second
};
const TileShape& tile_shape();

}  // namespace octavo::cpu
