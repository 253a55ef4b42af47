#pragma once

#include <span>

#include "tensor/access.h"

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

  /// The copy on `device`, which is made if there is none.
  engine::BufferPtr on(const Device& device);
  Placed anywhere();
  void replace(std::span<const Placed> copies);

  const ir::Type type;
  VariableOptions options;
  /// Set if the variable holds the least and greatest index that each replica has seen.
  std::optional<IndexCheck> check;

 private:
  void initialize_if_needed();

  mutable std::mutex mutex_;
  std::function<Tensor()> initialize_;
  std::vector<Placed> copies_;
};

}  // namespace octavo::detail
