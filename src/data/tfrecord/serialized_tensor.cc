#include "data/tfrecord/serialized_tensor.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <protozero/pbf_reader.hpp>
#include <span>

#include "base/fail.h"
#include "base/numbers.h"

namespace octavo {

struct SerializedTensor::ElementType {
  int number;  // in TensorFlow's DataType
  std::size_t size;
  DType closest;
  void (*widen)(const char* from, std::size_t count, double* to);
};

namespace {

using ProtoElement = SerializedTensor::ElementType;

template <class Stored, float (*value_of)(std::uint16_t) = nullptr>
void widen_elements(const char* from, std::size_t count, double* to) {
  for (std::size_t i = 0; i < count; ++i) {
    Stored stored;
    std::memcpy(&stored, from + i * sizeof stored, sizeof stored);
    if constexpr (std::is_same_v<Stored, std::uint16_t>) {
      to[i] = value_of(stored);
    } else {
      to[i] = static_cast<double>(stored);
    }
  }
}

constexpr float from_uint16(std::uint16_t value) { return value; }

constexpr ProtoElement proto_elements[] = {
    {1, 4, float32, widen_elements<float>},
    {2, 8, float32, widen_elements<double>},
    {3, 4, int32, widen_elements<std::int32_t>},
    {4, 1, uint8, widen_elements<std::uint8_t>},
    {5, 2, int32, widen_elements<std::int16_t>},
    {6, 1, int32, widen_elements<std::int8_t>},
    {9, 8, int32, widen_elements<std::int64_t>},
    {10, 1, uint8, widen_elements<std::uint8_t>},  // bool
    {14, 2, float32, widen_elements<std::uint16_t, from_bfloat16>},
    {17, 2, int32, widen_elements<std::uint16_t, from_uint16>},
    {19, 2, float32, widen_elements<std::uint16_t, from_float16>},
    {22, 4, int32, widen_elements<std::uint32_t>},
    {23, 8, int32, widen_elements<std::uint64_t>},
};

/// The numbers of the fields of TensorProto, TensorShapeProto and its Dim.
constexpr protozero::pbf_tag_type proto_dtype = 1, proto_shape = 2, proto_content = 4, proto_dim = 2,
                                  proto_size = 1;
constexpr auto proto_number = protozero::pbf_wire_type::varint;
constexpr auto proto_bytes = protozero::pbf_wire_type::length_delimited;

Shape read_proto_shape(protozero::pbf_reader dims) {
  constexpr std::size_t most_axes = 254;  // as in TensorFlow
  Shape shape;
  while (shape.size() < most_axes && dims.next(proto_dim, proto_bytes)) {
    protozero::pbf_reader dim = dims.get_message();
    shape.push_back(dim.next(proto_size, proto_number) ? dim.get_int64() : 0);
  }
  return shape;
}

bool fills_exactly(const Shape& shape, std::size_t element_size, std::string_view content) {
  std::size_t bytes = element_size;
  for (const std::int64_t size : shape) {
    if (size < 0 || size > std::numeric_limits<std::int32_t>::max()) return false;
    if (__builtin_mul_overflow(bytes, size, &bytes)) return false;
  }
  return bytes == content.size();
}

template <class To>
To narrow_element(double value, DType dtype) {
  using Limits = std::numeric_limits<To>;
  const bool in_range = value >= Limits::lowest() && value <= Limits::max();
  if (Limits::is_integer ? !in_range || value != std::floor(value) : !in_range && std::isfinite(value))
    refuse_record("the value {} does not fit in {}", value, to_string(dtype));
  return static_cast<To>(value);
}

void store_elements(std::span<const double> values, DType dtype, std::byte* to) {
  const auto store = [&]<class To>(To /*of this type*/, const auto& encode) {
    for (const double value : values) {
      const auto element = encode(narrow_element<To>(value, dtype));
      std::memcpy(to, &element, sizeof element);
      to += sizeof element;
    }
  };
  if (dtype == float32) return store(float{}, std::identity());
  if (dtype == float16) return store(float{}, to_float16);
  if (dtype == bfloat16) return store(float{}, to_bfloat16);
  if (dtype == int32) return store(std::int32_t{}, std::identity());
  if (dtype == uint32) return store(std::uint32_t{}, std::identity());
  if (dtype == uint8) return store(std::uint8_t{}, std::identity());
  store(bool{}, std::identity());
}

}  // namespace

std::optional<SerializedTensor> SerializedTensor::in(const StoredFeature& feature) {
  if (feature.kind != ListKind::bytes || feature.count() != 1) return std::nullopt;
  std::string_view bytes;
  feature.decode(DType::string, reinterpret_cast<std::byte*>(&bytes));
  SerializedTensor tensor;
  try {
    // TensorFlow writes just these fields, in this order, which tells a tensor from other bytes.
    protozero::pbf_reader fields(bytes.data(), bytes.size());
    const auto comes = [&](protozero::pbf_tag_type tag, protozero::pbf_wire_type wire_type) {
      return fields.next() && fields.tag() == tag && fields.wire_type() == wire_type;
    };
    if (!bytes.starts_with(proto_dtype << 3) || !comes(proto_dtype, proto_number)) return std::nullopt;
    tensor.type_ = std::ranges::find(proto_elements, fields.get_enum(), &ProtoElement::number);
    if (tensor.type_ == std::end(proto_elements) || !comes(proto_shape, proto_bytes)) return std::nullopt;
    tensor.shape_ = read_proto_shape(fields.get_message());
    if (fields) {  // an empty tensor has no content
      if (!comes(proto_content, proto_bytes)) return std::nullopt;
      const protozero::data_view content = fields.get_view();
      tensor.content_ = {content.data(), content.size()};
    }
    if (fields || !fills_exactly(tensor.shape_, tensor.type_->size, tensor.content_)) return std::nullopt;
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
  return tensor;
}

DType SerializedTensor::dtype() const { return type_->closest; }

void SerializedTensor::decode(DType dtype, std::byte* to) const {
  constexpr int tensorflow_uint32 = 22;
  if (dtype == type_->closest && size_of(dtype) == type_->size && type_->number != tensorflow_uint32) {
    std::ranges::copy(content_, reinterpret_cast<char*>(to));
    return;
  }
  double values[512];
  for (std::string_view rest = content_; !rest.empty();) {
    const std::size_t count = std::min(std::size(values), rest.size() / type_->size);
    type_->widen(rest.data(), count, values);
    store_elements({values, count}, dtype, to);
    rest.remove_prefix(count * type_->size);
    to += count * size_of(dtype);
  }
}

}  // namespace octavo
