#pragma once

#include "distribute/steps.h"
#include "nn/traced/recording.h"
#include "train/trainer.h"

namespace octavo::testing {

/// Goes through all the graphs of a traced model, and runs none. Its steps get the batches of traced_2.keras.
inline void replay_traced(const Model& model) {
  model.call(model.inputs());
  const Recording& recording = *Network::of(model).recording;
  if (recording.derived) {
    const Trace trace;
    recording.derived->replay({});
  }
  if (!recording.steps) return;
  const ir::Types batch{{int32, {3, 5}}, {float32, {3, 2}}};
  for (const bool training : {true, false})
    trace_on_batches(Access::state(Trainer::of(model)->step(training)), 2, batch);
}

}  // namespace octavo::testing
