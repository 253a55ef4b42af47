#pragma once

// Tensors are NumPy arrays in Python, and an undefined one is None.

#include <nanobind/nanobind.h>

#include "octavo/tensor.h"

namespace octavo::python {

/// Uses the array's memory in place. It must be row-major, with a dtype that tensors have. An array
/// of strings is copied.
bool view_array(nanobind::handle array, Tensor& tensor) noexcept;
/// A read-only view of a tensor on the host.
nanobind::handle view_tensor(const Tensor& tensor);

/// A tensor whose memory nothing else refers to, so that its array may be changed.
struct UnsharedTensor {
  Tensor tensor;
};
nanobind::handle view_tensor(const UnsharedTensor& unshared);

}  // namespace octavo::python

template <>
struct nanobind::detail::type_caster<octavo::Tensor> {
  NB_TYPE_CASTER(octavo::Tensor, const_name("numpy.ndarray"))

  bool from_python(handle array, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    value = {};
    return array.is_none() || octavo::python::view_array(array, value);
  }
  static handle from_cpp(const octavo::Tensor& tensor, rv_policy /*policy*/, cleanup_list* /*cleanup*/) {
    return octavo::python::view_tensor(tensor);
  }
};

template <>
struct nanobind::detail::type_caster<octavo::python::UnsharedTensor> {
  NB_TYPE_CASTER(octavo::python::UnsharedTensor, const_name("numpy.ndarray"))

  static handle from_cpp(const Value& unshared, rv_policy /*policy*/, cleanup_list* /*cleanup*/) {
    return octavo::python::view_tensor(unshared);
  }
};
