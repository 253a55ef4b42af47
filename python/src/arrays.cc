#include "arrays.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>

namespace octavo::python {
namespace {

namespace nb = nanobind;
using Pair = std::pair<DType, nb::dlpack::dtype>;

constexpr std::array<Pair, 5> dtypes{{{boolean, nb::dtype<bool>()},
                                      {uint8, nb::dtype<std::uint8_t>()},
                                      {int32, nb::dtype<std::int32_t>()},
                                      {uint32, nb::dtype<std::uint32_t>()},
                                      {float32, nb::dtype<float>()}}};

template <class... Access>
nb::handle as_array(const Tensor& tensor) {
  const auto found = std::ranges::find(dtypes, tensor.dtype(), &Pair::first);
  if (found == dtypes.end()) {
    PyErr_Format(PyExc_TypeError, "NumPy has no dtype %s", to_string(tensor.dtype()).c_str());
    return {};
  }
  const std::vector<std::size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const nb::capsule owner(new Tensor(tensor), [](void* kept) noexcept { delete static_cast<Tensor*>(kept); });
  return nb::ndarray<nb::numpy, Access...>(const_cast<void*>(tensor.data()), shape.size(), shape.data(),
                                           owner, nullptr, found->second)
      .cast(nb::rv_policy::reference)
      .release();
}

}  // namespace

bool view_array(nb::handle array, Tensor& tensor) noexcept {
  // It takes the GIL when it is destroyed, so any thread may drop the tensor.
  const auto owner = std::make_shared<nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>>();
  if (!nb::try_cast(array, *owner, false)) return false;
  const auto found = std::ranges::find(dtypes, owner->dtype(), &Pair::second);
  if (found == dtypes.end()) return false;
  const Shape shape(owner->shape_ptr(), owner->shape_ptr() + owner->ndim());
  tensor = Tensor::view(found->first, shape, owner->data(), owner);
  return true;
}

nb::handle view_tensor(const Tensor& tensor) { return as_array<nb::ro>(tensor); }
nb::handle view_tensor(const UnsharedTensor& unshared) { return as_array<>(unshared.tensor); }

}  // namespace octavo::python
