#pragma once

#include "cli/background.h"
#include "cli/command.h"
#include "octavo/octavo.h"
#include "support/tensors.h"

namespace octavo::testing {

/// A convnet with batch normalization and dropout, whose data takes 7 steps an epoch.
class LongRunTest : public CommandTest {
 protected:
  LongRunTest() {
    folder.put("m.keras", contents(fixture("convnet.keras")));
    folder.put("d.npz", contents(fixture("convnet.npz")));
  }

  Tensors weights(const std::string& file) const { return load_model(folder / file).get_weights(); }

  /// That of the newest checkpoint in "run".
  std::int64_t saved_step() const {
    std::int64_t newest = 0;
    std::error_code absent;
    for (const auto& entry : std::filesystem::directory_iterator(folder / "run", absent)) {
      if (entry.path().extension() == ".checkpoint")
        newest = std::max<std::int64_t>(newest, std::stoll(entry.path().stem().string().substr(5)));
    }
    return newest;
  }

  const std::string train = " train m.keras --data d.npz --batch-size 4 --threads 1 --quiet ";
  const std::string program = "'" OCTAVO_COMMAND "'";
};

}  // namespace octavo::testing
