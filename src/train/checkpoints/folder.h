#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "octavo/config.h"

namespace octavo {

struct Checkpoint {
  Config state;
  Tensors tensors;
  std::string path{};  // of one that was read
};

/// The newest two checkpoints of one run. It keeps other runs out while it lives.
class CheckpointFolder {
 public:
  /// Makes the folder, and refuses one that cannot be written.
  explicit CheckpointFolder(std::filesystem::path folder);
  CheckpointFolder(const CheckpointFolder&) = delete;
  CheckpointFolder& operator=(const CheckpointFolder&) = delete;
  ~CheckpointFolder();

  /// Passes over damaged ones with a warning, and refuses if all are.
  std::optional<Checkpoint> read_newest();
  /// Older ones go only once it is safely on the disk.
  void write(const Checkpoint& checkpoint, std::int64_t step);

 private:
  /// Newest first.
  std::vector<std::filesystem::path> files() const;

  std::filesystem::path folder_, newest_, before_;
  int lock_ = -1;
};

/// Gives every process the first one's checkpoint, or lack of one.
std::optional<Checkpoint> shared_by_first_process(const std::function<std::optional<Checkpoint>()>& read);

}  // namespace octavo
