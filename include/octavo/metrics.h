// The built-in metrics, with Keras's names, options and defaults.
#pragma once

#include "octavo/metrics/classification.h"
#include "octavo/metrics/reduction.h"
#include "octavo/metrics/regression.h"
