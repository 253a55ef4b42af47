#include "engine/cpu/kernels/matmul/strassen.h"

#include <algorithm>
#include <array>

namespace octavo::cpu {
namespace {

/// One quarter, and a multiple of another. Quarters are numbered row by row.
struct Quarters {
  int first, second = 0;
  float weight = 0;
};

struct Term {
  Quarters a, b, c;
};

constexpr std::array<Term, 7> terms{{{{0, 3, 1}, {0, 3, 1}, {0, 3, 1}},
                                     {{2, 3, 1}, {0}, {2, 3, -1}},
                                     {{0}, {1, 3, -1}, {1, 3, 1}},
                                     {{3}, {2, 0, -1}, {0, 2, 1}},
                                     {{0, 1, 1}, {3}, {1, 0, -1}},
                                     {{2, 0, -1}, {0, 1, 1}, {3}},
                                     {{1, 3, -1}, {2, 3, 1}, {0}}}};
constexpr std::array<int, 4> first_term{0, 2, 1, 0}, last_term{6, 4, 3, 5};  // for each quarter of C

Factor sum_of(const Quarters& quarters, MatrixView whole, std::int64_t rows, std::int64_t columns) {
  const auto quarter = [&](int number) { return whole.from(number / 2 * rows, number % 2 * columns); };
  Factor sum = quarter(quarters.first);
  sum.twin_weight = quarters.weight;
  sum.twin_offset = quarter(quarters.second).data - sum.view.data;
  return sum;
}

}  // namespace

bool suits_strassen(const Product& p) {
  constexpr std::int64_t least_size = 512;
  const bool is_plain = p.a.gather == nullptr && p.b.gather == nullptr && p.packed_b == nullptr;
  // A row of zeros must give exact zeros to a ReLU, and a mask may lie in C.
  if (p.c.relu || p.c.relu_mask != nullptr) return false;
  return p.arithmetic == Arithmetic::fast && is_plain && (p.rows | p.depth | p.columns) % 2 == 0 &&
         std::min({p.rows, p.depth, p.columns}) >= least_size;
}

void multiply_by_strassen(const Product& p, std::byte* scratch) {
  const std::int64_t rows = p.rows / 2, depth = p.depth / 2, columns = p.columns / 2;
  for (int i = 0; i < std::ssize(terms); ++i) {
    const auto destination = [&](int quarter, float weight) {
      Epilogue c = p.c.from(quarter / 2 * rows, quarter % 2 * columns);
      c.scale *= weight;
      c.accumulate = c.accumulate || i != first_term[quarter];
      return i == last_term[quarter] ? c : c.unfinished();
    };
    const auto& [a, b, c] = terms[i];
    multiply({.rows = rows,
              .depth = depth,
              .columns = columns,
              .a = sum_of(a, p.a.view, rows, depth),
              .b = sum_of(b, p.b.view, depth, columns),
              .c = destination(c.first, 1),
              .second_c = c.weight == 0 ? Epilogue{} : destination(c.second, c.weight)},
             scratch);
  }
}

}  // namespace octavo::cpu
