// A block of B is packed into panels that stay in the second-level cache. Each strip of A's rows passes all
// of them, so A is read, and C written, in the order of their memory.
//
// Everything past `words_of` handles words, which are floats or pairs of bfloat16.

#include "engine/cpu/kernels/matmul/product.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "engine/cpu/kernels/matmul/lookahead.h"
#include "engine/cpu/kernels/matmul/pairs.h"
#include "engine/cpu/kernels/matmul/routines.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/kernels/matmul/product.cc"
#include <hwy/foreach_target.h>  // must precede the other Highway headers

#include "engine/cpu/kernels/register_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace octavo::cpu::HWY_NAMESPACE {
namespace {

// AVX2 has 16 registers; AVX-512 and NEON have 32.
constexpr int tile_rows = 6, tile_vectors = lanes == 8 ? 2 : 4;
constexpr std::int64_t tile_columns = tile_vectors * lanes, line = 16;
constexpr bool has_pairs = HWY_ARCH_X86_64 && lanes == 16;

constexpr std::int64_t band_rows = 8 * tile_rows;  // of a transposed A, which are made ready together
constexpr std::int64_t staged_rows = 16;           // of B's memory, likewise
constexpr std::int64_t words_per_turn = 4;         // of the innermost loop
constexpr std::int64_t most_block_columns = 1024;

TileShape detect_shape() {
  std::int64_t first = 0, second = 0;
#ifdef _SC_LEVEL1_DCACHE_SIZE
  first = sysconf(_SC_LEVEL1_DCACHE_SIZE);
  second = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
  first = std::clamp<std::int64_t>(first, 32 << 10, 48 << 10);
  second = second <= 0 ? 512 << 10 : std::clamp<std::int64_t>(second, 256 << 10, 1280 << 10);
  return {lanes, tile_rows, tile_columns, first / 128, second * 3 / 8 / 4};
}

}  // namespace

const TileShape* shape_here() {
  static const TileShape shape = detect_shape();
  return &shape;
}

namespace {

bool is_paired(Arithmetic arithmetic) { return has_pairs && arithmetic == Arithmetic::bfloat16; }
std::int64_t words_in(std::int64_t depth, bool paired) { return paired ? divide_up(depth, 2) : depth; }

/// Rows whose distance is a multiple of a large power of two compete for a few sets of a cache.
bool shares_cache_sets(std::int64_t stride) { return stride % 128 == 0; }

/// Calls `visit(tag, i)` on vectors that cover exactly `count` floats.
template <class Visit>
HWY_INLINE void for_each_vector(std::int64_t count, const Visit& visit) {
  constexpr std::int64_t quad = hn::MaxLanes(hn::CappedTag<float, 4>());
  std::int64_t i = 0;
  for (; i + lanes <= count; i += lanes) visit(Floats(), i);
  for (; i + quad <= count; i += quad) visit(hn::CappedTag<float, 4>(), i);
  for (; i < count; ++i) visit(hn::CappedTag<float, 1>(), i);
}

/// The parts of the scratch memory.
struct Workspace {
  static std::array<std::int64_t, 4> sizes(std::int64_t depth, std::int64_t columns) {
    const TileShape& shape = *shape_here();
    const std::int64_t words = std::min(depth, shape.block_depth), span = std::min(depth, 2 * words);
    const std::int64_t width = std::min(round_up(columns, line), most_block_columns);
    const auto staging = [&](std::int64_t length, std::int64_t rows) {
      return std::max(band_rows * staggered(length), std::min(length, rows) * staggered(width));
    };
    return {std::min(shape.block_words, words * width), staging(span, 2 * staged_rows),
            staging(words, staged_rows), band_rows / tile_rows * staggered(words * tile_rows + 2)};
  }

  Workspace(std::byte* scratch, std::int64_t depth, std::int64_t columns) {
    if (scratch == nullptr) return;
    const auto floats = sizes(depth, columns);
    panels = reinterpret_cast<float*>(scratch);
    gathered = panels + floats[0];
    paired = gathered + floats[1];
    strips = paired + floats[2];
  }

  float *panels = nullptr, *gathered = nullptr, *paired = nullptr, *strips = nullptr;
};

/// A block of `x`, whose columns are the depth. It keeps its orientation, and stays in place if it can.
MatrixView words_of(const Factor& x, std::int64_t count, std::int64_t depth, bool paired,
                    const Workspace& memory) {
  MatrixView block = x.view;
  const std::int64_t rows = block.transposed ? depth : count, columns = block.transposed ? count : depth;
  const std::int64_t step = staggered(columns);
  if (x.gather != nullptr) {
    x.gather->read({x.first_row, x.first_column, rows, columns}, memory.gathered, step);
    block = {memory.gathered, step, block.transposed};
  }
  if constexpr (has_pairs) {
    if (paired) {
      const std::int64_t to_step = block.transposed ? step : staggered(divide_up(depth, 2));
      (block.transposed ? pair_rows : pair_columns)(block.data, block.stride, rows, columns, memory.paired,
                                                    to_step);
      block = {memory.paired, to_step, block.transposed};
    }
  }
  return block;
}

/// The last panel is only as many vectors wide as it needs.
std::int64_t panel_step(std::int64_t columns_left) {
  return std::min(tile_columns, round_up(columns_left, lanes));
}

/// Where a block lies in memory, if it does.
Region region_of(const Factor& x, std::int64_t rows, std::int64_t columns) {
  if (x.gather != nullptr || rows <= 0 || columns <= 0) return {};
  if (x.view.transposed) std::swap(rows, columns);
  return {x.view.data, x.view.stride, rows, columns};
}

/// The panels have room for `room` words of depth each, of which these are the ones from `first` on.
void pack_panels(const Factor& b, std::int64_t depth, std::int64_t columns, bool paired, float* to,
                 std::int64_t room, std::int64_t first, const Workspace& memory) {
  if (b.view.transposed) {
    constexpr std::int64_t together = std::min(staged_rows, tile_columns);
    const Packing& packing = packing_routines();
    for (std::int64_t column = 0; column < columns; column += together) {
      const std::int64_t count = std::min(together, columns - column), start = column - column % tile_columns;
      const std::int64_t step = panel_step(columns - start);
      const MatrixView words = words_of(b.from(0, column).flipped(), count, depth, paired, memory);
      packing.pack(words.flipped(), words_in(depth, paired), count,
                   to + start * room + first * step + (column - start), step);
    }
    return;
  }
  const std::int64_t together = paired ? 2 * staged_rows : staged_rows;
  for (std::int64_t k = 0; k < depth; k += together) {
    const std::int64_t count = std::min(together, depth - k), word = first + words_in(k, paired);
    const MatrixView words = words_of(b.from(k, 0).flipped(), columns, count, paired, memory);
    const std::int64_t rows = words_in(count, paired);
    const auto copy_panel = [&](std::int64_t start, std::int64_t width, std::int64_t step) HWY_ATTR {
      const float* from = words.data + start;
      float* row = to + start * room + word * step;
      for (std::int64_t i = 0; i < rows; ++i, from += words.stride, row += step) {
        for_each_vector(width, [&](auto tag, std::int64_t j)
                                   HWY_ATTR { hn::StoreU(hn::LoadU(tag, from + j), tag, row + j); });
      }
    };
    std::int64_t start = 0;
    for (; start + tile_columns <= columns; start += tile_columns)
      copy_panel(start, tile_columns, tile_columns);
    if (start < columns) copy_panel(start, columns - start, panel_step(columns - start));
  }
}

/// Gives each strip of a transposed band memory of its own, in which it is read in order.
void pack_strips(MatrixView band, std::int64_t rows, std::int64_t words, float* to, std::int64_t strip_step) {
  const hn::CappedTag<float, 8> tag;
  constexpr std::int64_t width = hn::MaxLanes(tag), reach = round_up(tile_rows, width);
  for (std::int64_t k = 0; k < words; ++k) {
    const float* const from = band.data + k * band.stride;
    float* strip = to + k * tile_rows;
    std::int64_t row = 0;
    for (; row + reach <= rows; row += tile_rows, strip += strip_step) {
      for (std::int64_t i = 0; i < reach; i += width)
        hn::StoreU(hn::LoadU(tag, from + row + i), tag, strip + i);
    }
    for (; row + tile_rows <= rows; row += tile_rows, strip += strip_step)
      hwy::CopyBytes<tile_rows * 4>(from + row, strip);
    for (std::int64_t i = 0; row + i < rows; ++i) strip[i] = from[row + i];
  }
}

/// Takes sums through an epilogue, a stage at a time. `for_each` calls its argument with each vector of sums,
/// its offset in C and its column.
template <class Tag, class ForEach>
HWY_INLINE void finish(Tag tag, const Epilogue& to, const ForEach& for_each) {
  using V = hn::Vec<Tag>;
  using Offset = std::int64_t;
  float* const data = to.data;
  if (to.scale != 1) for_each([&](V& x, Offset, Offset) HWY_ATTR { x = hn::Mul(x, hn::Set(tag, to.scale)); });
  if (to.accumulate)
    for_each([&](V& x, Offset at, Offset) HWY_ATTR { x = hn::Add(x, hn::LoadU(tag, data + at)); });
  if (to.bias != nullptr)
    for_each([&](V& x, Offset, Offset column) HWY_ATTR { x = hn::Add(x, hn::LoadU(tag, to.bias + column)); });
  if (to.relu) for_each([&](V& x, Offset, Offset) HWY_ATTR { x = vector_relu(x, hn::Set(tag, to.ceiling)); });
  if (to.relu_mask != nullptr) {
    for_each([&](V& x, Offset at, Offset) HWY_ATTR {
      x = hn::IfThenElseZero(hn::Gt(hn::LoadU(tag, to.relu_mask + at), hn::Zero(tag)), x);
    });
  }
  for_each([&](V& x, Offset at, Offset) HWY_ATTR { hn::StoreU(x, tag, data + at); });
}

}  // namespace

void finish_here(const float* sums, std::int64_t stride, std::int64_t rows, std::int64_t columns,
                 const Epilogue& epilogue) {
  const Epilogue to = epilogue;  // vector stores could alias the original
  for (std::int64_t row = 0; row < rows; ++row, sums += stride) {
    const std::int64_t at = to.offset_of(row);
    for_each_vector(columns, [&](auto tag, std::int64_t i) HWY_ATTR {
      auto sum = hn::LoadU(tag, sums + i);
      finish(tag, to, [&](const auto& visit) HWY_ATTR { visit(sum, at + i, i); });
    });
  }
}

namespace {

/// Up to `tile_rows` rows of A, and where their sums go.
struct Strip {
  const float* a = nullptr;
  std::int64_t step = 0;  // between its rows or, if it is transposed, between its words
  std::int64_t first_row = 0, rows = 0, words = 0;
  const Epilogue& c;
  Lookahead next_a, next_b;
  bool fetches_results = false;  // of the next strip
};

/// Columns of B in panels of one width.
struct Panels {
  const float* b;  // the first
  std::int64_t word_step, panel_step, first_column, width, count;
};

template <bool Paired>
HWY_INLINE FloatVector multiply_add(FloatVector a, FloatVector b, FloatVector sum) {
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX3
  // Highway has no target with this instruction, and its intrinsic cannot be inlined into the others.
  if constexpr (Paired) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
#endif
  return hn::MulAdd(a, b, sum);
}

/// Keeps the compiler from working out, and spilling, every address that any branch after it might use.
template <class T>
HWY_INLINE T opaque(T value) {
  asm volatile("" : "+r"(value));
  return value;
}

/// A strip that is a row short computes its last row twice. A tile that is wider than a panel spans several.
template <bool Paired, bool Transposed, int Rows, int Vectors>
void multiply_tiles(Strip& strip, const Panels& panels) {
  std::int64_t offsets[Rows];
  for (int row = 0; row < Rows; ++row)
    offsets[row] = strip.c.offset_of(strip.first_row + (row + 1 < Rows ? row : strip.rows - 1));
  const std::int64_t row_step = Transposed ? 1 : strip.step, word_step = Transposed ? strip.step : 1;
  const std::int64_t last_row = (strip.rows - 1) * row_step, b_step = panels.word_step;
  const std::int64_t next_strip = tile_rows * strip.c.stride;
  const std::int64_t panel_step = panels.panel_step;
  constexpr std::int64_t span = divide_up(Vectors, tile_vectors);
  for (std::int64_t panel = 0; panel < panels.count; panel += span) {
    const std::int64_t column = panels.first_column + panel * tile_columns;
    const auto prefetch_tile = [&](const float* data) HWY_ATTR __attribute__((always_inline)) {
      for (int row = 0; row < Rows; ++row) {
        for (int i = 0; i < Vectors * lanes; i += line)
          __builtin_prefetch(data + next_strip + column + offsets[row] + i, 0, 2);
      }
    };
    if (strip.fetches_results) prefetch_tile(strip.c.data);
    if (strip.fetches_results && strip.c.relu_mask != nullptr) prefetch_tile(strip.c.relu_mask);

    RegisterTile<Rows, Vectors> tile;
    tile.clear();
    const float *a = strip.a, *b = panels.b + panel * panel_step;
    const auto add_word = [&]() HWY_ATTR {
      tile.for_each([&](int row, std::int64_t i, FloatVector& sum) HWY_ATTR {
        sum = multiply_add<Paired>(splat(a[row + 1 < Rows ? row * row_step : last_row]),
                                   hn::LoadU(Floats(), b + i / tile_columns * panel_step + i % tile_columns),
                                   sum);
      });
      a += word_step;
      b = opaque(b + b_step);
    };
    Lookahead::Run next_a = strip.next_a.take(), next_b = strip.next_b.take();
    std::int64_t left = strip.words;
    for (; left >= words_per_turn; left -= words_per_turn) {
      next_a.fetch();
      next_b.fetch();
#pragma GCC unroll 4
      for (int i = 0; i < words_per_turn; ++i) add_word();
    }
#pragma GCC unroll 1
    for (; left > 0; --left) add_word();

    if (span == 1 && panels.width < Vectors * lanes) {
      HWY_ALIGN float sums[Rows * Vectors * lanes];
      tile.store(sums, Vectors * lanes);
      finish_here(sums, Vectors * lanes, strip.rows, panels.width, strip.c.from(strip.first_row, column));
      continue;
    }
    // All loads precede all stores, so a row that was computed twice is finished twice alike.
    finish(Floats(), strip.c, [&](const auto& visit) HWY_ATTR {
      const std::int64_t first = opaque(column);
      tile.for_each([&](int row, std::int64_t i, FloatVector& sum)
                        HWY_ATTR { visit(sum, offsets[row] + first + i, first + i); });
    });
  }
}

using TileLoop = decltype(&multiply_tiles<false, false, 2, 1>);

template <bool Paired, bool Transposed, int Rows>
constexpr std::array<TileLoop, 4> by_width{
    multiply_tiles<Paired, Transposed, Rows, 1>, multiply_tiles<Paired, Transposed, Rows, 2>,
    multiply_tiles<Paired, Transposed, Rows, std::min(3, tile_vectors)>,
    multiply_tiles<Paired, Transposed, Rows, tile_vectors>};
template <bool Paired, bool Transposed>
constexpr std::array by_height{by_width<Paired, Transposed, 2>, by_width<Paired, Transposed, 4>,
                               by_width<Paired, Transposed, 6>};
template <bool Paired>
constexpr std::array by_orientation{by_height<Paired, false>, by_height<Paired, true>};
constexpr std::array tile_loops{by_orientation<false>, by_orientation<has_pairs>};

/// A tile needs eight sums to hide the latency of each, so that of one or two rows spans this many panels.
constexpr int low_span(std::int64_t rows) { return std::max(8 / static_cast<int>(rows) / tile_vectors, 1); }

template <bool Paired>
constexpr std::array<TileLoop, 2> low_by_height{multiply_tiles<Paired, false, 1, low_span(1) * tile_vectors>,
                                                multiply_tiles<Paired, false, 2, low_span(2) * tile_vectors>};
constexpr std::array low_tile_loops{low_by_height<false>, low_by_height<has_pairs>};

/// Whether B is worth copying into panels, for this many rows of A.
bool repays_packing(std::int64_t rows, std::int64_t stride) {
  const bool crowds_cache = stride > 256 && shares_cache_sets(stride);
  return stride > tile_columns && rows > (crowds_cache ? 2 : 16) * tile_rows;
}

/// Whether a transposed A is worth copying into strips. In place, each word of a strip takes a cache line.
bool repays_strips(std::int64_t words, std::int64_t panels, std::int64_t stride) {
  constexpr std::int64_t most_cached_words = 192;
  return shares_cache_sets(stride) || (panels > 2 && words > most_cached_words);
}

/// Some of the depth and some of the columns of a product, with that part of B ready.
class Block {
 public:
  Block(const Product& whole, const Workspace& memory, std::int64_t k, std::int64_t depth,
        std::int64_t column, std::int64_t columns)
      : memory_(memory),
        paired_(is_paired(whole.arithmetic)),
        rows_(whole.rows),
        depth_(depth),
        words_(words_in(depth, paired_)),
        columns_(columns),
        a_(whole.a.from(0, k)),
        c_(partial(whole.c, column, k == 0, k + depth == whole.depth)) {
    const bool is_last = k + depth == whole.depth;
    const std::int64_t next_k = is_last ? 0 : k + depth, next_column = is_last ? column + columns : column;
    next_depth_ = next_column < whole.columns ? std::min(depth, whole.depth - next_k) : 0;
    next_b_ = whole.upcoming;
    if (next_depth_ > 0) next_a_ = whole.a.from(0, next_k).view.data;
    if (whole.packed_b != nullptr) {
      column_step_ = words_in(whole.depth, paired_);
      first_word_ = words_in(k, paired_);
      b_ = whole.packed_b + column * column_step_;
      if (next_column < whole.columns) {
        const std::int64_t count = std::min(columns, whole.columns - next_column);
        next_b_ = {whole.packed_b + next_column * column_step_ + words_in(next_k, paired_) * tile_columns,
                   column_step_ * tile_columns, count / tile_columns,
                   words_in(next_depth_, paired_) * tile_columns};
      }
      return;
    }
    const Factor b = whole.b.from(k, column);
    if (next_depth_ > 0) {
      const Factor next = whole.b.from(next_k, next_column);
      const std::int64_t count = std::min(columns, whole.columns - next_column);
      next_b_ = region_of(next, next_depth_, count);
    }
    const bool is_plain = !paired_ && b.gather == nullptr && !b.view.transposed;
    if (is_plain && columns % lanes == 0 && !repays_packing(rows_, b.view.stride)) {
      b_ = b.view.data;
      row_step_ = b.view.stride;
    } else {
      pack_panels(b, depth, columns, paired_, memory.panels, words_, 0, memory);
      b_ = memory.panels;
      column_step_ = words_;
    }
  }

  void run() const {
    const std::int64_t panels = divide_up(columns_, tile_columns);
    const std::int64_t together = a_.view.transposed ? band_rows : tile_rows;
    const std::int64_t turns = words_ / words_per_turn;
    Strip strip{.words = words_,
                .c = c_,
                .next_a = {region_of(a_, together, depth_), turns, together / tile_rows * panels},
                .next_b = {next_b_, turns, divide_up(rows_, tile_rows) * panels}};
    for (std::int64_t first = 0; first < rows_; first += together) {
      const std::int64_t count = std::min(together, rows_ - first);
      strip.next_a.restart(first + count < rows_ ? a_.from(first + count, 0).view.data : next_a_);
      MatrixView band = words_of(a_.from(first, 0), count, depth_, paired_, memory_);
      std::int64_t strip_step = band.transposed ? tile_rows : 0;
      if (band.transposed && repays_strips(words_, panels, band.stride)) {
        strip_step = staggered(words_ * tile_rows + 2);
        pack_strips(band, count, words_, memory_.strips, strip_step);
        band = {memory_.strips, tile_rows, true};
      }
      strip.a = band.data;
      strip.step = band.stride;
      for (std::int64_t row = first; row < first + count; row += tile_rows, strip.a += strip_step) {
        strip.rows = std::min<std::int64_t>(tile_rows, rows_ - row);
        strip.first_row = row;
        // Rows past the last may be another thread's.
        strip.fetches_results = row + 2 * tile_rows < rows_ && c_.places == nullptr;
        multiply(strip);
      }
    }
  }

 private:
  /// C holds the sums between one block of the depth and the next.
  static Epilogue partial(const Epilogue& whole, std::int64_t column, bool is_first, bool is_last) {
    Epilogue c = whole.from(0, column);
    c.accumulate = c.accumulate || !is_first;
    return is_last ? c : c.unfinished();
  }

  HWY_INLINE Panels panels_of(std::int64_t first, std::int64_t count, std::int64_t width) const {
    const std::int64_t step = row_step_ > 0 ? row_step_ : panel_step(width), column = first * tile_columns;
    return {b_ + column * column_step_ + first_word_ * step,
            step,
            tile_columns * column_step_,
            column,
            width,
            count};
  }

  HWY_INLINE void multiply(Strip& strip) const {
    const std::int64_t whole = columns_ / tile_columns, rest = columns_ % tile_columns;
    const std::int64_t spanned =
        strip.rows > 2 || a_.view.transposed ? 0 : whole - whole % low_span(strip.rows);
    if (spanned > 0)
      low_tile_loops[paired_ ? 1 : 0][strip.rows - 1](strip, panels_of(0, spanned, tile_columns));
    const auto& loops = tile_loops[paired_ ? 1 : 0][a_.view.transposed ? 1 : 0][(strip.rows - 1) / 2];
    if (whole > spanned) loops[tile_vectors - 1](strip, panels_of(spanned, whole - spanned, tile_columns));
    if (rest > 0) loops[(rest - 1) / lanes](strip, panels_of(whole, 1, rest));
  }

  const Workspace& memory_;
  bool paired_;
  std::int64_t rows_, depth_, words_, columns_, next_depth_ = 0;
  Factor a_;
  const float* next_a_ = nullptr;
  Epilogue c_;
  const float* b_ = nullptr;
  std::int64_t column_step_ = 1, first_word_ = 0;
  std::int64_t row_step_ = 0;  // of a B that is read in place
  Region next_b_;
};

/// The length of the fewest equal pieces, in whole units, that are at most `most` long.
std::int64_t even_piece(std::int64_t size, std::int64_t most, std::int64_t unit) {
  return size <= most ? size : round_up(divide_up(size, divide_up(size, most - most % unit)), unit);
}

}  // namespace

std::int64_t scratch_bytes_here(std::int64_t depth, std::int64_t columns) {
  const auto floats = Workspace::sizes(depth, columns);
  return (floats[0] + floats[1] + floats[2] + floats[3]) * 4;
}

void multiply_here(const Product& p, std::byte* scratch) {
  if (p.rows == 0 || p.columns == 0) return;
  const TileShape& shape = *shape_here();
  const Workspace memory(scratch, p.depth, p.columns);
  const bool paired = is_paired(p.arithmetic);
  const std::int64_t depth = even_piece(p.depth, shape.block_depth * (paired ? 2 : 1), 2 * line);
  const std::int64_t room = shape.block_words / std::max<std::int64_t>(words_in(depth, paired), 1);
  const std::int64_t columns =
      even_piece(p.columns, std::min(room - room % tile_columns, most_block_columns), tile_columns);
  for (std::int64_t column = 0; column < p.columns; column += columns) {
    std::int64_t k = 0;
    do {
      Block(p, memory, k, std::min(depth, p.depth - k), column, std::min(columns, p.columns - column)).run();
    } while ((k += depth) < p.depth);
  }
}

std::int64_t packed_floats_here(std::int64_t depth, std::int64_t columns, Arithmetic arithmetic) {
  return words_in(depth, is_paired(arithmetic)) * round_up(columns, lanes);
}

void pack_here(const Factor& b, std::int64_t depth, std::int64_t columns, Arithmetic arithmetic, float* to,
               std::byte* scratch) {
  const Workspace memory(scratch, depth, columns);
  const bool paired = is_paired(arithmetic);
  const std::int64_t room = words_in(depth, paired), together = shape_here()->block_depth / 2 * 2;
  for (std::int64_t column = 0; column < columns; column += most_block_columns) {
    for (std::int64_t k = 0; k < depth; k += together) {
      pack_panels(b.from(k, column), std::min(together, depth - k),
                  std::min(most_block_columns, columns - column), paired, to + column * room, room,
                  words_in(k, paired), memory);
    }
  }
}

}  // namespace octavo::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace octavo::cpu {

HWY_EXPORT(shape_here);
HWY_EXPORT(finish_here);
HWY_EXPORT(scratch_bytes_here);
HWY_EXPORT(multiply_here);
HWY_EXPORT(packed_floats_here);
HWY_EXPORT(pack_here);

const TileShape& tile_shape() { return *HWY_DYNAMIC_DISPATCH(shape_here)(); }

void finish_sums(const float* sums, std::int64_t stride, std::int64_t rows, std::int64_t columns,
                 const Epilogue& to) {
  HWY_DYNAMIC_DISPATCH(finish_here)(sums, stride, rows, columns, to);
}

std::int64_t product_scratch_bytes(std::int64_t depth, std::int64_t columns) {
  return HWY_DYNAMIC_DISPATCH(scratch_bytes_here)(depth, columns);
}

void multiply(const Product& product, std::byte* scratch) {
  HWY_DYNAMIC_DISPATCH(multiply_here)(product, scratch);
}

std::int64_t packed_floats(std::int64_t depth, std::int64_t columns, Arithmetic arithmetic) {
  return HWY_DYNAMIC_DISPATCH(packed_floats_here)(depth, columns, arithmetic);
}

void pack_right(const Factor& b, std::int64_t depth, std::int64_t columns, Arithmetic arithmetic, float* to,
                std::byte* scratch) {
  HWY_DYNAMIC_DISPATCH(pack_here)(b, depth, columns, arithmetic, to, scratch);
}

}  // namespace octavo::cpu
#endif
