#pragma once

#include <vector>

#include "engine/cpu/schedule.h"
#include "engine/engine.h"

namespace octavo::cpu {

struct Location {
  enum class Kind : std::uint8_t { parameter, result, arena };
  Kind kind = Kind::arena;
  std::int64_t index = 0;  // for the arena, an offset in bytes
  bool operator==(const Location&) const = default;
};

/// A result that could not be written straight to its place.
struct ResultCopy {
  Location from;
  Location to;
  std::int64_t bytes = 0;
};

struct MemoryPlan {
  ir::ValueMap<Location> values;
  std::vector<std::int64_t> scratch_offsets;  // one per step
  std::vector<ResultCopy> copies_before;      // run before the steps
  std::vector<ResultCopy> copies_after;
  std::int64_t arena_bytes = 0;
};

/// Gives every value its place. Values that are never alive together share arena memory, and an aliased
/// result, whose address is its parameter's, is written in place once the parameter's last reader has run.
MemoryPlan plan_memory(const ir::Graph& graph, const std::vector<Step>& steps,
                       const std::vector<engine::Alias>& aliases);

}  // namespace octavo::cpu
