#pragma once

// The built-in layers, with Keras's names, options and defaults.

#include "octavo/layers/activation.h"
#include "octavo/layers/applications.h"
#include "octavo/layers/attention.h"
#include "octavo/layers/augmentation.h"
#include "octavo/layers/categorical.h"
#include "octavo/layers/conv_lstm.h"
#include "octavo/layers/convolution.h"
#include "octavo/layers/core.h"
#include "octavo/layers/einsum_dense.h"
#include "octavo/layers/masking.h"
#include "octavo/layers/merging.h"
#include "octavo/layers/normalization.h"
#include "octavo/layers/pooling.h"
#include "octavo/layers/preprocessing.h"
#include "octavo/layers/recurrent.h"
#include "octavo/layers/regularization.h"
#include "octavo/layers/reshaping.h"
#include "octavo/layers/sharded_embedding.h"
