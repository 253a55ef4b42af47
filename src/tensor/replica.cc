#include "octavo/replica.h"

#include "base/fail.h"
#include "ir/build.h"
#include "octavo/ops.h"
#include "tensor/row_tracking.h"
#include "tensor/trace.h"

namespace octavo {
namespace {

/// The real rows of `batch` on this replica or on all, or undefined if nothing is padding.
Tensor real_rows(const Tensor& batch, Tensor BatchRows::*which) {
  const Trace* trace = Trace::current();
  if (trace == nullptr || !trace->rows) return {};
  if (batch.dim(0) != trace->rows->capacity) {
    refuse("cannot tell which rows of shape {} are padding; keep this replica's {} rows as the first axis",
           to_string(batch.shape()), trace->rows->capacity);
  }
  return (*trace->rows).*which;
}

}  // namespace

int replica_count() { return Trace::current() == nullptr ? 1 : Trace::current()->replicas(); }

Tensor replica_id() {
  if (replica_count() == 1) return cast(0, int32);
  return Trace::current()->wrap(Trace::current()->graph().add(ir::replica_id_op, {})[0]);
}

Tensors all_reduce(const Tensors& values) {
  if (replica_count() == 1) return without_rows(values);
  return Trace::current()->wrap(ir::all_reduce(Trace::current()->values_of(values)));
}

Tensor all_reduce(const Tensor& x) { return all_reduce(Tensors{x})[0]; }

Tensor all_gather(const Tensor& x) {
  Shape shape = x.rank() == 0 ? Shape{1} : x.shape();
  shape[0] *= replica_count();
  if (replica_count() == 1) return reshape(without_rows({x})[0], shape);
  return reshape(
      lift([](ir::Value v) { return ir::apply(ir::all_gather_op, {v}, {.replicas = replica_count()}); }, x),
      shape);
}

Tensor row_mask(const Tensor& batch) {
  const Tensor rows = real_rows(batch, &BatchRows::here);
  return rows.defined() ? with_rows_of(arange(batch.dim(0)) < rows, batch, 0) : ones({batch.dim(0)}, boolean);
}

Tensor zero_padding_rows(const Tensor& batch) {
  if (!real_rows(batch, &BatchRows::here).defined()) return batch;
  Shape column(batch.rank(), 1);
  column[0] = batch.dim(0);
  return where(reshape(row_mask(batch), column), batch, zeros({}, batch.dtype()));
}

Tensor global_row_count(const Tensor& batch) {
  const Tensor rows = real_rows(batch, &BatchRows::everywhere);
  return rows.defined() ? cast(rows, float32) : full({}, static_cast<double>(batch.dim(0) * replica_count()));
}

}  // namespace octavo
