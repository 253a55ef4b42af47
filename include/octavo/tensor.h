#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "octavo/device.h"
#include "octavo/types.h"

namespace octavo::detail {
struct TensorState;
}  // namespace octavo::detail

#pragma GCC visibility push(default)
namespace octavo {

namespace detail {

template <class T>
concept ElementType = std::same_as<T, float> || std::same_as<T, std::int32_t> ||
    std::same_as<T, std::uint32_t> || std::same_as<T, std::uint8_t>;

template <ElementType T>
constexpr DType dtype_of() {
  if (std::same_as<T, float>) return float32;
  if (std::same_as<T, std::int32_t>) return int32;
  return std::same_as<T, std::uint32_t> ? uint32 : uint8;
}
}  // namespace detail

/// An immutable array on some device. Copies share its memory. Inside a function that is being traced it
/// stands for a value that does not exist yet, and only its dtype and shape can be read.
class Tensor {
 public:
  /// No tensor at all; see `defined`.
  Tensor() = default;
  /// A scalar that adapts to the tensor it is combined with, as Python's numbers do in Keras.
  Tensor(double value);
  template <std::integral T>
  Tensor(T value) : Tensor(static_cast<double>(value), std::same_as<T, bool> ? boolean : int32) {}

  /// Takes over the values, which are in row-major order.
  template <detail::ElementType T>
  Tensor(std::vector<T> values, const Shape& shape) {
    const auto owner = std::make_shared<const std::vector<T>>(std::move(values));
    require_count(shape, owner->size());
    *this = view(detail::dtype_of<T>(), shape, owner->data(), owner);
  }

  /// Uses row-major memory in place. It must not change or go away while the tensor, or anything made
  /// from it, is in use; `owner`, if given, is held that long.
  static Tensor view(DType dtype, const Shape& shape, const void* data,
                     std::shared_ptr<const void> owner = {});

  /// A scalar, and a vector. The bytes are copied.
  static Tensor from_string(std::string_view bytes);
  static Tensor from_strings(const std::vector<std::string>& strings);

  bool defined() const { return state_ != nullptr; }
  DType dtype() const;
  const Shape& shape() const;
  std::int64_t rank() const { return std::ssize(shape()); }
  std::int64_t size() const { return element_count(shape()); }
  /// The size of one axis; negative axes count from the end.
  std::int64_t dim(std::int64_t axis) const;

  Device device() const;
  Tensor to(const Device& device) const;

  /// The elements of a tensor on the host, in row-major order; valid while the tensor lives.
  const void* data() const;

  /// The elements of a tensor of strings; valid while the tensor lives.
  std::span<const std::string_view> strings() const;
  /// The only element of a tensor of strings.
  std::string_view as_string() const;

  /// Waits for the elements and converts them.
  template <detail::ElementType T = float>
  std::vector<T> to_vector() const {
    const Tensor host = converted_on_host(detail::dtype_of<T>());
    const T* first = static_cast<const T*>(host.data());
    return std::vector<T>(first, first + host.size());
  }

  /// The only element.
  template <detail::ElementType T = float>
  T item() const {
    require_count(shape(), 1);
    return to_vector<T>()[0];
  }

 private:
  friend struct detail::Access;
  Tensor(double value, DType dtype);
  static void require_count(const Shape& shape, std::size_t count);
  Tensor converted_on_host(DType dtype) const;

  std::shared_ptr<const detail::TensorState> state_;
};

using Tensors = std::vector<Tensor>;

/// The dtype, the shape and the first elements.
std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

/// A parameter that takes either one item or a list of them.
template <class T>
struct OneOrMore {
  OneOrMore() = default;
  template <std::convertible_to<T> Item>
  OneOrMore(Item item) : items{T(std::move(item))} {}
  OneOrMore(std::initializer_list<T> list) : items(list) {}
  OneOrMore(std::vector<T> list) : items(std::move(list)) {}

  std::vector<T> items;
};

}  // namespace octavo
#pragma GCC visibility pop
