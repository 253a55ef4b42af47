#include "tensor/ops/scatter.h"

#include "ir/build.h"
#include "octavo/ops.h"
#include "tensor/trace.h"

namespace octavo {

/// The scatter op has no gradient, so it only says where each row of the result comes from.
Tensor replace_rows(const Tensor& table, const Tensor& indices, const Tensor& rows) {
  if (indices.size() == 0) return table;
  const Tensor sources = lift(
      [](ir::Value old, ir::Value at, ir::Value given) {
        return ir::apply(ir::scatter_op, {old, at, given});
      },
      full({table.dim(0)}, -1, int32), indices, arange(indices.size()));
  return where(laid_along(sources >= 0, 0, table.rank()), take(cast(rows, table.dtype()), sources), table);
}

Tensor add_rows(const Tensor& table, const Tensor& indices, const Tensor& rows) {
  if (!is_floating(table.dtype())) return combine_rows(table, indices, rows, std::plus<>());
  // The gradient is a gather, which clamps, so a dropped row would otherwise get one.
  const Tensor is_kept = laid_along(logical_and(indices >= 0, indices < table.dim(0)), 0, rows.rank());
  const auto sums = [&](ir::Value kept, ir::Value at) {
    return ir::apply(ir::scatter_add_op, {kept, at}, {.rows = table.dim(0)});
  };
  return table + lift(sums, where(is_kept, cast(rows, table.dtype()), 0), indices);
}

/// Sorts the rows by index and accumulates within each run of one index, whose last row then has the result.
Tensor combine_rows(const Tensor& table, const Tensor& indices, const Tensor& rows, const Combine& combine) {
  const std::int64_t count = indices.size();
  if (count == 0) return table;
  const Tensor order = argsort(indices, 0), sorted = take(indices, order);
  const auto shares_index = [&](std::int64_t shift) {
    return equal(slice(sorted, 0, 0, count - shift), slice(sorted, 0, shift, count));
  };
  Tensor runs = take(rows, order);
  for (std::int64_t shift = 1; shift < count; shift *= 2) {  // each pass doubles how far back a row reaches
    const Tensor earlier = slice(runs, 0, 0, count - shift), later = slice(runs, 0, shift, count);
    const Tensor in_one_run = laid_along(shares_index(shift), 0, rows.rank());
    runs = concatenate({slice(runs, 0, 0, shift), where(in_one_run, combine(earlier, later), later)});
  }
  const Tensor is_followed = concatenate({shares_index(1), zeros({1}, boolean)});
  return replace_rows(table, where(is_followed, -1, sorted), combine(take(table, sorted), runs));
}

}  // namespace octavo
