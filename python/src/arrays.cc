#include "arrays.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>

#include "octavo/interop.h"

namespace octavo::python {
namespace {

namespace nb = nanobind;
using Pair = std::pair<DType, nb::dlpack::dtype>;

constexpr std::array<Pair, 5> dtypes{{{boolean, nb::dtype<bool>()},
                                      {uint8, nb::dtype<std::uint8_t>()},
                                      {int32, nb::dtype<std::int32_t>()},
                                      {uint32, nb::dtype<std::uint32_t>()},
                                      {float32, nb::dtype<float>()}}};

nb::handle as_object_array(const Tensor& strings) {
  nb::list items, shape;
  for (const std::string_view text : strings.strings()) items.append(nb::bytes(text.data(), text.size()));
  for (const std::int64_t size : strings.shape()) shape.append(size);
  return nb::module_::import_("numpy").attr("array")(items, "object").attr("reshape")(shape).release();
}

template <class... Access>
nb::handle as_array(const Tensor& tensor) {
  if (tensor.dtype() == DType::string) return as_object_array(tensor);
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

std::string_view bytes_of(nb::handle text) {
  if (nb::isinstance<nb::bytes>(text)) {
    const auto bytes = nb::borrow<nb::bytes>(text);
    return {bytes.c_str(), bytes.size()};
  }
  Py_ssize_t size = 0;
  const char* const utf8 = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (utf8 == nullptr) throw nb::python_error();
  return {utf8, static_cast<std::size_t>(size)};
}

/// From an array of objects that are all `str` or `bytes`.
bool copy_strings(nb::handle array, Tensor& tensor) noexcept try {
  if (!nb::cast<bool>(array.attr("dtype").attr("hasobject"))) return false;
  Shape shape;
  for (const nb::handle size : array.attr("shape")) shape.push_back(nb::cast<std::int64_t>(size));
  const nb::object items = array.attr("ravel")().attr("tolist")();
  std::vector<std::string_view> strings;
  for (const nb::handle item : items) strings.push_back(bytes_of(item));
  tensor = tensor_of_strings(shape, strings);
  return true;
} catch (const std::exception&) {
  return false;
}

}  // namespace

bool view_array(nb::handle array, Tensor& tensor) noexcept {
  // It takes the GIL when it is destroyed, so any thread may drop the tensor.
  const auto owner = std::make_shared<nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>>();
  if (!nb::try_cast(array, *owner, false)) return copy_strings(array, tensor);
  const auto found = std::ranges::find(dtypes, owner->dtype(), &Pair::second);
  if (found == dtypes.end()) return false;
  const Shape shape(owner->shape_ptr(), owner->shape_ptr() + owner->ndim());
  tensor = Tensor::view(found->first, shape, owner->data(), owner);
  return true;
}

nb::handle view_tensor(const Tensor& tensor) { return as_array<nb::ro>(tensor); }
nb::handle view_tensor(const UnsharedTensor& unshared) { return as_array<>(unshared.tensor); }

}  // namespace octavo::python
