#pragma once

// The race's models of the kinds and sizes that people train today. Each gives logits, and is compiled.

#include <octavo/octavo.h>

namespace race {

/// A convolution that keeps the image's size but for its stride, and then batch normalization.
octavo::Symbol normalized_conv(const octavo::Symbol& x, std::int64_t filters, std::int64_t size,
                               std::int64_t stride = 1);

octavo::Model resnet50();
octavo::Model mobilenet_v2();
octavo::Model efficientnet_b0();
octavo::Model unet();
octavo::Model bert();
octavo::Model gpt();
octavo::Model lstm_forecast();
octavo::Model table();

}  // namespace race
