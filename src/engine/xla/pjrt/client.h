#pragma once

#include "engine/engine.h"
#include "engine/xla/pjrt/plugin.h"

namespace octavo::xla {

/// A new engine over a client of the plugin, with the devices that this process can address.
engine::Engine& create_engine(const Plugin& plugin, const Settings& settings, bool spans_processes = false);

}  // namespace octavo::xla
