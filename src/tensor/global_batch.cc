#include "tensor/global_batch.h"

#include <numeric>

#include "base/fail.h"
#include "octavo/ops.h"
#include "tensor/row_tracking.h"
#include "tensor/trace.h"

namespace octavo {
namespace {

const BatchRows& exact_rows(const Trace& trace) {
  if (trace.rows.value().exact.empty()) throw NeedsExactRows();
  return *trace.rows;
}

}  // namespace

Tensor global_batch(const Tensor& batch) {
  const Trace* trace = Trace::current();
  if (trace == nullptr || !trace->rows) return all_gather(batch);
  const BatchRows& rows = exact_rows(*trace);
  if (batch.rank() == 0 || batch.dim(0) % rows.capacity != 0) {
    refuse("global_batch: shape {} does not have this replica's {} rows as its first axis",
           to_string(batch.shape()), rows.capacity);
  }
  const std::int64_t part = batch.dim(0), entries = part / rows.capacity;
  const Tensor padded = all_gather(batch);
  Tensors stretches;
  std::int64_t start = 0;
  for (std::int64_t r = 0; r < std::ssize(rows.exact); ++r) {
    if (rows.exact[r] == rows.capacity && r + 1 < std::ssize(rows.exact)) continue;
    const std::int64_t stop = r * part + rows.exact[r] * entries;
    if (stop > start) stretches.push_back(slice(padded, 0, start, stop));
    start = (r + 1) * part;
  }
  return stretches.size() == 1 ? stretches[0] : concatenate(stretches);
}

Tensor own_rows(const Tensor& whole) {
  const BatchRows& rows = exact_rows(*Trace::current());
  const std::int64_t count = std::reduce(rows.exact.begin(), rows.exact.end());
  if (whole.dim(0) == 0 || whole.dim(0) % count != 0) return {};
  if (count == rows.capacity && replica_count() == 1) return whole;
  const std::int64_t entries = whole.dim(0) / count;
  std::vector<std::int32_t> firsts(rows.exact.size());
  std::exclusive_scan(rows.exact.begin(), rows.exact.end(), firsts.begin(), 0);
  const Tensor first = take(Tensor(firsts, {std::ssize(firsts)}), replica_id()) * entries;
  // Padding repeats real entries, so it is as finite as they are.
  return as_batch(take(whole, minimum(first + arange(rows.capacity * entries), whole.dim(0) - 1)), entries);
}

}  // namespace octavo
