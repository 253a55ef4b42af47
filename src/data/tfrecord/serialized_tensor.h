#pragma once

// What tf.io.serialize_tensor makes of numbers: the protocol buffer TensorProto, with the elements' bytes.

#include <optional>
#include <string_view>

#include "data/tfrecord/example.h"

namespace octavo {

class SerializedTensor {
 public:
  /// Nothing unless the feature is one string that holds such a tensor. It refers to the record's bytes.
  static std::optional<SerializedTensor> in(const StoredFeature& feature);

  const Shape& shape() const { return shape_; }
  /// The closest of uint8, int32 and float32.
  DType dtype() const;
  /// Writes the elements as a numeric type. A value that does not fit is a BadRecord.
  void decode(DType dtype, std::byte* to) const;

  struct ElementType;

 private:
  const ElementType* type_ = nullptr;
  Shape shape_;
  std::string_view content_;
};

}  // namespace octavo
