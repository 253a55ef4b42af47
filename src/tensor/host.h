#pragma once

// Tensors in host memory, made and cut without compiling anything. These work while tracing too.

#include <functional>
#include <span>

#include "octavo/tensor.h"

namespace octavo {

/// A new tensor whose memory `fill` writes.
Tensor make_host_tensor(DType dtype, const Shape& shape, const std::function<void(std::byte*)>& fill);

/// A new tensor with copies of the strings.
Tensor make_string_tensor(const Shape& shape, std::span<const std::string_view> strings);

/// The memory that its elements take, the bytes of strings included.
std::int64_t host_bytes(const Tensor& tensor);

/// Of their types and elements. Tensors on a device are fetched.
std::int64_t checksum_of(const Tensors& tensors);

/// Whether it is a view of host memory that nothing here keeps alive.
bool is_borrowed(const Tensor& tensor);
Tensor host_copy(const Tensor& tensor);

/// The same memory under another shape.
Tensor host_reshape(const Tensor& tensor, const Shape& shape);
/// Rows [first, first + count), sharing the tensor's memory.
Tensor host_rows(const Tensor& tensor, std::int64_t first, std::int64_t count);
/// A copy of the listed rows.
Tensor host_take(const Tensor& tensor, std::span<const std::int32_t> rows);
/// The rows of all the parts, which must agree in everything else. Each is let go once it is copied.
Tensor host_concatenate(Tensors parts);

}  // namespace octavo
