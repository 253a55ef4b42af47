#include <algorithm>
#include <numeric>

#include "base/numbers.h"
#include "data/array_batches.h"
#include "data/stacking.h"
#include "data/stages/transformation.h"

namespace octavo {

using namespace detail;

namespace {

using Elements = std::vector<Element>;
/// Joins the tensors that stand at one index in each element.
using Join = std::function<Tensor(const Tensors& column, std::size_t index, std::size_t count)>;

Element joined_by(const Join& join, const Elements& elements, std::int64_t batch_size) {
  std::vector<Tensors> columns;
  for (const Element& element : elements) {
    const Tensors made = element.is_materialized() ? Tensors() : element.materialize();
    const Tensors& values = element.is_materialized() ? *element.tensors : made;
    if (&element == elements.data()) {
      columns.resize(values.size());
      for (Tensors& column : columns) column.reserve(elements.size());
    }
    if (values.size() != columns.size())
      refuse("batch: one element has {} tensors and another {}", columns.size(), values.size());
    for (std::size_t i = 0; i < columns.size(); ++i) columns[i].push_back(values[i]);
  }
  Tensors batch;
  for (std::size_t i = 0; i < columns.size(); ++i)
    batch.push_back(concerning("batch", [&] { return join(columns[i], i, columns.size()); }));
  return {std::make_shared<Tensors>(std::move(batch)), {}, batch_size};
}

/// The elements' rows, if all are packed alike.
std::vector<const PackedRow*> packed_rows(const Elements& elements) {
  std::vector<const PackedRow*> rows;
  for (const Element& element : elements) {
    if (!element.packed || !element.packed.has_layout_of(elements[0].packed)) return {};
    rows.push_back(&element.packed);
  }
  return rows;
}

/// Rows of the same arrays stay row numbers.
Element stacked(const Elements& elements, std::int64_t batch_size) {
  if (const auto packed = packed_rows(elements); !packed.empty())
    return {std::make_shared<Tensors>(PackedRow::stack(packed)), {}, batch_size};
  std::vector<std::int32_t> rows;
  for (const Element& element : elements) {
    if (element.rows.empty() || element.batch_size > 0 || element.tensors != elements[0].tensors) {
      return joined_by([](const Tensors& column, auto, auto) { return host_stack(column); }, elements,
                       batch_size);
    }
    rows.push_back(element.rows.front());
  }
  return {elements[0].tensors, std::move(rows), batch_size};
}

template <class T>
T option_for(const std::vector<T>& given, std::size_t index, std::size_t count, std::string_view option) {
  if (given.empty()) return {};
  if (given.size() != count)
    refuse("an element has {} tensors, but there are {} {}", count, given.size(), option);
  return given[index];
}

class Batching final : public ElementStream {
 public:
  using Combine = std::function<Element(const Elements&, std::int64_t batch_size)>;
  Batching(Stream input, std::int64_t size, bool drops_remainder, const Combine& combine)
      : input_(std::move(input)), size_(size), drops_remainder_(drops_remainder), combine_(combine) {}

  std::optional<Element> next() override {
    while (std::ssize(gathered_) < size_) {
      std::optional<Element> element = input_->next();
      if (!element) break;
      gathered_.push_back(std::move(*element));
    }
    Elements elements = std::exchange(gathered_, {});
    gathered_.reserve(elements.size());
    if (elements.empty() || (drops_remainder_ && std::ssize(elements) < size_)) return std::nullopt;
    return combine_(elements, size_);
  }

  std::int64_t skip(std::int64_t count) override {
    std::int64_t wanted = 0;
    if (!gathered_.empty() || __builtin_mul_overflow(count, size_, &wanted))
      return ElementStream::skip(count);
    const std::int64_t skipped = input_->skip(wanted);
    return drops_remainder_ ? skipped / size_ : divide_up(skipped, size_);
  }

 private:
  Stream input_;
  std::int64_t size_;
  bool drops_remainder_;
  const Combine& combine_;
  Elements gathered_;  // they outlast a bad record among them
};

Dataset batched(const Dataset& input, std::int64_t size, bool drops_remainder, Batching::Combine combine) {
  require_at_least(1, size, "the batch size");
  const std::int64_t all = input.cardinality();
  const std::int64_t count = all < 0 ? all : all / size + (!drops_remainder && all % size > 0);
  return transformed(input, count, [=, combine = std::move(combine)](Stream stream, std::uint64_t) {
    return std::make_unique<Batching>(std::move(stream), size, drops_remainder, combine);
  });
}

struct Buckets {
  std::size_t bucket_of(const Element& element) const {
    const Tensors values = element.materialize();
    std::int64_t length = 0;
    for (const int index : options.sequences) {
      if (index < 0 || index >= std::ssize(values) || values[index].rank() == 0)
        refuse("bucket_by_sequence_length: an element has no sequence at index {}", index);
      length = std::max(length, values[index].dim(0));
    }
    if (length > lengths.back()) {
      refuse("{}a sequence of length {} is longer than the last bucket's {}; cut it, or add a bucket",
             element.origin.file ? element.origin.text() + ": " : "", length, lengths.back());
    }
    return std::ranges::lower_bound(lengths, length) - lengths.begin();
  }

  Element batch_of(const Elements& elements, std::size_t bucket) const {
    const auto join = [&](const Tensors& column, std::size_t index, std::size_t count) {
      if (std::ranges::count(options.sequences, static_cast<int>(index)) == 0) return host_stack(column);
      Shape shape = column[0].shape();
      shape[0] = lengths[bucket];
      return host_stack_padded(
          column, {shape, option_for(options.padding_values, index, count, "padding_values"), at_front});
    };
    return joined_by(join, elements, sizes[bucket]);
  }

  std::vector<std::int64_t> lengths, sizes;
  BucketOptions options;
  bool at_front;
};

}  // namespace

Dataset Dataset::batch(std::int64_t batch_size, const BatchOptions& options) const {
  return batched(*this, batch_size, options.drop_remainder, stacked);
}

Dataset Dataset::padded_batch(std::int64_t batch_size, const PaddedBatchOptions& options) const {
  const Join join = [options, at_front = means_front(options.padding, "padding")](
                        const Tensors& column, std::size_t index, std::size_t count) {
    return host_stack_padded(column,
                             {option_for(options.padded_shapes, index, count, "padded_shapes"),
                              option_for(options.padding_values, index, count, "padding_values"), at_front});
  };
  return batched(
      *this, batch_size, options.drop_remainder,
      [join](const Elements& elements, std::int64_t size) { return joined_by(join, elements, size); });
}

Dataset Dataset::bucket_by_sequence_length(const std::vector<std::int64_t>& lengths,
                                           const OneOrMore<std::int64_t>& batch_sizes,
                                           const BucketOptions& options) const {
  if (lengths.empty() || lengths[0] < 1 ||
      std::ranges::adjacent_find(lengths, std::greater_equal()) != lengths.end())
    refuse("the buckets' lengths must be positive and ascending, not {}", to_string(lengths));
  Buckets buckets{lengths, batch_sizes.items, options, means_front(options.padding, "padding")};
  if (buckets.sizes.size() == 1) buckets.sizes.resize(lengths.size(), batch_sizes.items[0]);
  if (buckets.sizes.size() != lengths.size())
    refuse("there are {} buckets, but {} batch sizes", lengths.size(), buckets.sizes.size());
  for (const std::int64_t size : buckets.sizes) require_at_least(1, size, "the batch size");

  return transformed(
      *this, cardinality() == infinite ? infinite : unknown, [buckets](Stream input, std::uint64_t) {
        return make_stream(
            [&buckets, input = std::move(input),
             waiting = std::vector<Elements>(buckets.lengths.size())]() mutable -> std::optional<Element> {
              while (std::optional<Element> element = input->next()) {
                const std::size_t i = buckets.bucket_of(*element);
                waiting[i].push_back(std::move(*element));
                if (std::ssize(waiting[i]) == buckets.sizes[i])
                  return buckets.batch_of(std::exchange(waiting[i], {}), i);
              }
              for (std::size_t i = 0; i < waiting.size() && !buckets.options.drop_remainder; ++i) {
                if (!waiting[i].empty()) return buckets.batch_of(std::exchange(waiting[i], {}), i);
              }
              return std::nullopt;
            });
      });
}

Dataset Dataset::unbatch() const {
  return transformed(*this, cardinality() == infinite ? infinite : unknown, [](Stream input, std::uint64_t) {
    return make_stream([input = std::move(input), batch = Element(),
                        given = std::size_t{0}]() mutable -> std::optional<Element> {
      while (given == batch.rows.size()) {
        std::optional<Element> element = input->next();
        if (!element) return std::nullopt;
        if (element->rows.empty() || element->batch_size == 0) {
          *element = element_of(element->materialize(), element->origin);
          element->rows.resize(concerning("unbatch", [&] { return common_row_count(*element->tensors); }));
          std::iota(element->rows.begin(), element->rows.end(), 0);
        }
        batch = std::move(*element);
        given = 0;
      }
      return Element{batch.tensors, {batch.rows[given++]}, 0, batch.origin};
    });
  });
}

}  // namespace octavo
