#pragma once

#include <atomic>
#include <span>

#include "tensor/shards.h"

namespace octavo::detail {

/// The range that some indices must stay in.
struct IndexCheck {
  std::int64_t limit = 0;
  std::string what;
};

/// A variable's value, with a copy on each device that has used it since it was last written.
class VariableState {
 public:
  VariableState(ir::Type its_type, std::function<Tensor()> initialize, VariableOptions its_options)
      : type(std::move(its_type)), options(std::move(its_options)), initialize_(std::move(initialize)) {}

  /// What a step on so many replicas sees of it.
  ir::Type type_on(int replicas) const { return is_sharded ? shard_type(type, replicas) : type; }
  /// One replica's copy or shard, which is made if there is none.
  engine::BufferPtr on(const Replicas& replicas, std::size_t replica);
  /// The whole value. If it is spread over processes, they must all ask for it.
  Placed anywhere();
  /// With whole values, or with what each of `replicas` has computed.
  void replace(std::span<const Placed> copies, const Replicas& replicas = {});

  const ir::Type type;
  VariableOptions options;
  /// Set if the variable holds the least and greatest index that each replica has seen.
  std::optional<IndexCheck> check;
  /// Whether steps hold it in shards, instead of mirroring it.
  bool is_sharded = false;
  std::atomic<std::uint64_t> assignments = 0;

 private:
  void make_whole();

  mutable std::mutex mutex_;
  std::function<Tensor()> initialize_;
  std::vector<Placed> copies_, shards_;
  Replicas shard_holders_;
};

}  // namespace octavo::detail

namespace octavo {

inline bool is_sharded(const Variable& variable) { return Access::state(variable).is_sharded; }

}  // namespace octavo
