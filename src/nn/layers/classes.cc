// The built-in layers. Each file lists its own, and only this one needs to know of them all.

#include "nn/factories.h"

namespace octavo {

Factories activation_layer_classes();
Factories application_layer_classes();
Factories attention_layer_classes();
Factories augmentation_layer_classes();
Factories batch_normalization_layer_classes();
Factories bidirectional_layer_classes();
Factories category_encoding_layer_classes();
Factories cell_layer_classes();
Factories conv_lstm_layer_classes();
Factories convolution_layer_classes();
Factories core_layer_classes();
Factories discretization_layer_classes();
Factories einsum_layer_classes();
Factories feature_normalization_layer_classes();
Factories hashing_layer_classes();
Factories image_layer_classes();
Factories lookup_layer_classes();
Factories masking_layer_classes();
Factories merging_layer_classes();
Factories multi_head_layer_classes();
Factories normalization_layer_classes();
Factories pooling_layer_classes();
Factories recurrent_layer_classes();
Factories regularization_layer_classes();
Factories reshaping_layer_classes();
Factories sharded_layer_classes();
Factories text_layer_classes();
Factories time_distributed_layer_classes();

Factories layer_classes() {
  Factories all;
  const auto add = [&](const Factories& family) { all.insert(all.end(), family.begin(), family.end()); };
  add(activation_layer_classes());
  add(application_layer_classes());
  add(attention_layer_classes());
  add(augmentation_layer_classes());
  add(batch_normalization_layer_classes());
  add(bidirectional_layer_classes());
  add(category_encoding_layer_classes());
  add(cell_layer_classes());
  add(conv_lstm_layer_classes());
  add(convolution_layer_classes());
  add(core_layer_classes());
  add(discretization_layer_classes());
  add(einsum_layer_classes());
  add(feature_normalization_layer_classes());
  add(hashing_layer_classes());
  add(image_layer_classes());
  add(lookup_layer_classes());
  add(masking_layer_classes());
  add(merging_layer_classes());
  add(multi_head_layer_classes());
  add(normalization_layer_classes());
  add(pooling_layer_classes());
  add(recurrent_layer_classes());
  add(regularization_layer_classes());
  add(reshaping_layer_classes());
  add(sharded_layer_classes());
  add(text_layer_classes());
  add(time_distributed_layer_classes());
  return all;
}

}  // namespace octavo
