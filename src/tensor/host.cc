#include "tensor/host.h"

#include <algorithm>
#include <cstring>

#include "base/checksum.h"
#include "base/fail.h"
#include "engine/cpu/parallel.h"
#include "tensor/access.h"

namespace octavo {
namespace {

Shape with_rows(Shape shape, std::int64_t rows) {
  shape.at(0) = rows;
  return shape;
}

std::int64_t row_bytes(const Tensor& tensor) {
  return ir::Type{tensor.dtype(), with_rows(tensor.shape(), 1)}.bytes();
}

const std::byte* bytes_of(const Tensor& tensor) { return static_cast<const std::byte*>(tensor.data()); }

/// Copying a tensor's elements copies only the views of its strings.
Tensor owning_strings(const Tensor& copy) { return copy.dtype() == DType::string ? host_copy(copy) : copy; }

/// A table's rows are short and far apart, so each is asked for ahead of its turn.
void copy_rows(const std::byte* from, std::int64_t size, std::span<const std::int32_t> rows, std::byte* to) {
  constexpr std::size_t ahead = 16;
  for (std::size_t i = 0; i < rows.size(); ++i, to += size) {
    __builtin_prefetch(from + rows[std::min(i + ahead, rows.size() - 1)] * size);
    if (size == sizeof(float)) {
      std::memcpy(to, from + rows[i] * size, sizeof(float));  // which takes no call
    } else {
      std::copy_n(from + rows[i] * size, size, to);
    }
  }
}

/// Of each one's size and bytes. Short ones are gathered first, since a call costs more than their bytes do.
std::int64_t checksum_of_strings(std::span<const std::string_view> strings, std::int64_t sum) {
  constexpr std::size_t piece = 16 << 10;
  std::string pending;
  for (const std::string_view& string : strings) {
    const std::int64_t size = std::ssize(string);
    pending.append(reinterpret_cast<const char*>(&size), sizeof size).append(string);
    if (pending.size() < piece && &string != &strings.back()) continue;
    sum = checksum_of(pending.data(), std::ssize(pending), sum);
    pending.clear();
  }
  return sum;
}

}  // namespace

Tensor make_host_tensor(DType dtype, const Shape& shape, const std::function<void(std::byte*)>& fill) {
  const ir::Type type{dtype, shape};
  const auto buffer = std::make_shared<engine::HostBuffer>(type.bytes());
  fill(buffer->data());
  return Access::make({type, {Device(), buffer}});
}

Tensor make_string_tensor(const Shape& shape, std::span<const std::string_view> strings) {
  // One block holds the views, and after them the bytes that they refer to.
  std::int64_t bytes = 0;
  for (const std::string_view string : strings) bytes += std::ssize(string);
  const auto buffer = std::make_shared<engine::HostBuffer>(strings.size_bytes() + bytes);
  auto* view = reinterpret_cast<std::string_view*>(buffer->data());
  char* text = reinterpret_cast<char*>(view + strings.size());
  for (const std::string_view string : strings) {
    std::construct_at(view++, text, string.size());
    text = std::ranges::copy(string, text).out;
  }
  return Access::make({{DType::string, shape}, {Device(), buffer}});
}

std::int64_t host_bytes(const Tensor& tensor) {
  std::int64_t bytes = type_of(tensor).bytes();
  if (tensor.dtype() != DType::string) return bytes;
  for (const std::string_view string : tensor.strings()) bytes += std::ssize(string);
  return bytes;
}

std::int64_t checksum_of(const Tensors& tensors) {
  std::int64_t sum = 0;
  for (const Tensor& tensor : tensors) {
    const std::string type = to_string(type_of(tensor));
    sum = checksum_of(type.data(), std::ssize(type), sum);
    if (tensor.dtype() != DType::string) {
      sum = checksum_of(tensor.to(Device()).data(), type_of(tensor).bytes(), sum);
      continue;
    }
    sum = checksum_of_strings(tensor.strings(), sum);
  }
  return sum;
}

bool is_borrowed(const Tensor& tensor) {
  return is_host(tensor.device()) &&
         static_cast<const engine::HostBuffer&>(*placement(tensor).buffer).is_borrowed();
}

Tensor host_copy(const Tensor& tensor) {
  if (tensor.dtype() == DType::string) return make_string_tensor(tensor.shape(), tensor.strings());
  return make_host_tensor(tensor.dtype(), tensor.shape(),
                          [&](std::byte* to) { std::copy_n(bytes_of(tensor), type_of(tensor).bytes(), to); });
}

Tensor host_reshape(const Tensor& tensor, const Shape& shape) {
  if (element_count(shape) != tensor.size()) {
    refuse("reshape: {} does not have as many elements as {}", to_string(tensor.shape()), to_string(shape));
  }
  return Access::make({{tensor.dtype(), shape}, placement(tensor.to(Device()))});
}

Tensor host_rows(const Tensor& tensor, std::int64_t first, std::int64_t count) {
  const Tensor host = tensor.to(Device());
  if (first < 0 || count < 0 || first + count > host.dim(0)) {
    fail("rows {} to {} lie outside {}", first, first + count, to_string(host.shape()));
  }
  return Tensor::view(host.dtype(), with_rows(host.shape(), count), bytes_of(host) + first * row_bytes(host),
                      is_borrowed(host) ? nullptr : placement(host).buffer);
}

Tensor host_take(const Tensor& tensor, std::span<const std::int32_t> rows) {
  const Tensor host = tensor.to(Device());
  const std::byte* const from = bytes_of(host);
  const std::int64_t size = row_bytes(host), rows_per_piece = (1 << 18) / (size + 16);
  return owning_strings(
      make_host_tensor(host.dtype(), with_rows(host.shape(), std::ssize(rows)), [&](std::byte* to) {
        cpu::parallel_ranges(cpu::thread_count(), std::ssize(rows), rows_per_piece,
                             [&](auto begin, auto end) {
                               copy_rows(from, size, rows.subspan(begin, end - begin), to + begin * size);
                             });
      }));
}

Tensor host_concatenate(Tensors parts) {
  if (parts.size() == 1) return parts[0].to(Device());
  std::int64_t rows = 0;
  for (const Tensor& part : parts) {
    rows += part.dim(0);
    if (part.dtype() != parts[0].dtype() || with_rows(part.shape(), 0) != with_rows(parts[0].shape(), 0)) {
      refuse("cannot join the rows of {} and {}", to_string(type_of(parts[0])), to_string(type_of(part)));
    }
  }
  return owning_strings(
      make_host_tensor(parts.at(0).dtype(), with_rows(parts[0].shape(), rows), [&](std::byte* to) {
        for (Tensor& part : parts) {
          const Tensor host = part.to(Device());
          if (part.dtype() != DType::string) part = {};  // strings are copied afterwards
          const std::byte* const from = bytes_of(host);
          // Fresh pages cost more than the copy, and threads can take them side by side.
          cpu::parallel_ranges(
              cpu::thread_count(), type_of(host).bytes(), 2 << 20,
              [&](auto begin, auto end) { std::copy(from + begin, from + end, to + begin); });
          to += type_of(host).bytes();
        }
      }));
}

}  // namespace octavo
