#pragma once

// Everything public.

#include "octavo/arrays.h"
#include "octavo/cluster.h"
#include "octavo/csv.h"
#include "octavo/data_files.h"
#include "octavo/dataset.h"
#include "octavo/error.h"
#include "octavo/estimate.h"
#include "octavo/file_datasets.h"
#include "octavo/folders.h"
#include "octavo/function.h"
#include "octavo/images.h"
#include "octavo/layers.h"
#include "octavo/model.h"
#include "octavo/ops.h"
#include "octavo/profiler.h"
#include "octavo/random.h"
#include "octavo/replica.h"
#include "octavo/strategy.h"
#include "octavo/text.h"
#include "octavo/tfrecord.h"
