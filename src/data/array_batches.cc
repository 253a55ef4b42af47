#include "data/array_batches.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <limits>
#include <numeric>

#include "base/fail.h"
#include "base/numbers.h"
#include "data/fingerprint.h"
#include "data/stage.h"
#include "tensor/random_state.h"

namespace octavo {
namespace {

using detail::Element;

/// With a batch size of zero it gives single rows.
class ArrayStage final : public detail::DatasetStage {
 public:
  ArrayStage(const Tensors& tensors, std::int64_t batch_size, std::optional<std::int64_t> first_step)
      : rows_(common_row_count(tensors)), batch_size_(batch_size), first_step_(first_step) {
    if (first_step) passes = std::make_shared<std::atomic<std::uint64_t>>(0);
    for (const Tensor& tensor : tensors) tensors_->push_back(tensor.to(Device()));
  }

  const Tensors& tensors() const { return *tensors_; }
  std::int64_t cardinality() const override { return divide_up(rows_, stride()); }
  std::int64_t fingerprint() const override { return detail::fingerprint_of_tensors(*tensors_); }

  detail::Stream open(std::uint64_t pass) const override {
    std::vector<std::int32_t> order(rows_);
    std::iota(order.begin(), order.end(), 0);
    if (first_step_) shuffle_random(*first_step_ + pass * cardinality()).shuffle(order);
    return detail::make_stream(
        [this, order = std::move(order), next = std::int64_t{0}]() mutable -> std::optional<Element> {
          if (next == rows_) return std::nullopt;
          const auto first = order.begin() + next;
          next = std::min(next + stride(), rows_);
          return Element{tensors_, std::vector(first, order.begin() + next), batch_size_};
        });
  }

 private:
  std::int64_t stride() const { return std::max<std::int64_t>(batch_size_, 1); }

  std::shared_ptr<Tensors> tensors_ = std::make_shared<Tensors>();
  std::int64_t rows_, batch_size_;
  std::optional<std::int64_t> first_step_;
};

}  // namespace

std::int64_t common_row_count(const Tensors& tensors) {
  if (tensors.empty()) refuse("the data holds no arrays");
  for (const Tensor& tensor : tensors) {
    if (tensor.rank() == 0) refuse("the data holds a scalar where an array of rows is needed");
    if (tensor.dim(0) == tensors[0].dim(0)) continue;
    refuse("the arrays must have one number of rows, but one has {} and another {}", tensors[0].dim(0),
           tensor.dim(0));
  }
  constexpr std::int64_t most_rows = std::numeric_limits<std::int32_t>::max();
  if (tensors[0].dim(0) > most_rows)
    refuse("the arrays have {} rows; the limit is {}", tensors[0].dim(0), most_rows);
  return tensors[0].dim(0);
}

Dataset array_batches(const Tensors& tensors, std::int64_t batch_size, std::optional<std::int64_t> first_step,
                      bool keeps_size) {
  if (batch_size < 1) refuse("the batch size must be positive, not {}", batch_size);
  const std::int64_t rows = common_row_count(tensors);
  if (rows == 0) refuse("the data has no rows");
  // A few rows are not padded to a large batch, but only to a power of two, which bounds the shapes compiled.
  const auto enough = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(rows)));
  return Dataset(std::make_shared<ArrayStage>(tensors, keeps_size ? batch_size : std::min(batch_size, enough),
                                              first_step));
}

std::optional<Tensors> arrays_behind(const Dataset& batches) {
  const auto* stage = dynamic_cast<const ArrayStage*>(&batches.stage());
  return stage == nullptr ? std::nullopt : std::optional(stage->tensors());
}

Dataset Dataset::from_tensor_slices(const OneOrMore<Tensor>& tensors) {
  return Dataset(std::make_shared<ArrayStage>(tensors.items, 0, std::nullopt));
}

}  // namespace octavo
