#pragma once

// An array that is spread over R replicas: row i is row i / R on replica i % R. Ids are often ordered by
// frequency, so blocks of rows would load the first replica most.

#include "tensor/access.h"
#include "tensor/replicas.h"

namespace octavo {

ir::Type shard_type(const ir::Type& whole, int replicas);
/// One shard for each replica here.
std::vector<detail::Placed> split_into_shards(const detail::Placed& whole, const ir::Type& type,
                                              const Replicas& replicas);
/// On the host. Every process must call it.
detail::Placed join_shards(const std::vector<detail::Placed>& shards, const ir::Type& type,
                           const Replicas& replicas);

}  // namespace octavo
