#include <algorithm>

#include "base/fail.h"
#include "octavo/layers/sharded_embedding.h"

namespace octavo {

IdBags bags_from_sparse(const Tensor& ids, const Tensor& row_of_id, std::int64_t rows, const Tensor& weights,
                        std::int64_t width) {
  if (ids.rank() != 1 || row_of_id.shape() != ids.shape() ||
      (weights.defined() && weights.shape() != ids.shape()))
    refuse("the ids, their rows and their weights must be vectors of one length");
  const std::vector<std::int32_t> values = ids.to_vector<std::int32_t>(),
                                  owners = row_of_id.to_vector<std::int32_t>();
  const std::vector<float> factors =
      weights.defined() ? weights.to_vector() : std::vector<float>(values.size(), 1);
  std::vector<std::int64_t> lengths(element_count({rows})), columns;
  std::int64_t longest = 1;
  for (const std::int32_t row : owners) {
    if (row < 0 || row >= rows) refuse("an id's row must be from 0 to {}, not {}", rows - 1, row);
    columns.push_back(lengths[row]++);
    longest = std::max(longest, lengths[row]);
    if (width != none && lengths[row] > width) refuse("row {} has more ids than the width, {}", row, width);
  }
  const Shape shape{rows, width == none ? longest : width};
  std::vector<std::int32_t> padded_ids(element_count(shape), -1);
  std::vector<float> padded_weights(padded_ids.size(), 0);
  for (std::size_t i = 0; i < values.size(); ++i) {
    padded_ids[owners[i] * shape[1] + columns[i]] = values[i];
    padded_weights[owners[i] * shape[1] + columns[i]] = factors[i];
  }
  return {{std::move(padded_ids), shape}, {std::move(padded_weights), shape}};
}

IdBags bags_from_ragged(const Tensor& ids, const Tensor& row_splits, const Tensor& weights,
                        std::int64_t width) {
  const std::vector<std::int32_t> splits = row_splits.to_vector<std::int32_t>();
  if (splits.empty() || splits.front() != 0 || splits.back() != ids.size() || !std::ranges::is_sorted(splits))
    refuse("row_splits must rise from 0 to the number of ids, {}", ids.size());
  std::vector<std::int32_t> owners;
  for (std::int32_t row = 0; row + 1 < std::ssize(splits); ++row) owners.resize(splits[row + 1], row);
  return bags_from_sparse(ids, {std::move(owners), Shape{ids.size()}}, std::ssize(splits) - 1, weights,
                          width);
}

}  // namespace octavo
