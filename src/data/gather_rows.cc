#include "data/gather_rows.h"

#include <utility>

#include "tensor/host.h"

namespace octavo {

Tensors join_batches(const Dataset& batches, std::int64_t most_bytes) {
  std::vector<Tensors> chunks;  // of each array
  std::int64_t bytes = 0;
  for (DatasetIterator all = batches.iterator(); const auto chunk = all.next();) {
    chunks.resize(chunk->size());
    for (std::size_t i = 0; i < chunks.size(); ++i) bytes += host_bytes(chunks[i].emplace_back((*chunk)[i]));
    if (bytes > most_bytes) return {};
  }
  Tensors arrays;
  for (Tensors& parts : chunks) arrays.push_back(host_concatenate(std::exchange(parts, {})));
  return arrays;
}

Tensors gather_rows(const Dataset& rows, std::int64_t most_bytes, std::int64_t chunk_rows) {
  return join_batches(rows.batch(chunk_rows), most_bytes);
}

}  // namespace octavo
