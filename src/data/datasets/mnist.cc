#include <array>

#include "data/datasets/fetch.h"
#include "octavo/arrays.h"

namespace octavo::datasets {
namespace {

/// In the order of the members of Images.
constexpr std::array idx_names{"train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz",
                               "t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz"};

Images from_list(const Tensors& arrays) { return {arrays[0], arrays[1], arrays[2], arrays[3]}; }

}  // namespace

Images read_mnist(const Catalog& catalog, const Source& source) {
  Tensors arrays;
  if (!find_in_folder(catalog, "mnist.npz", source.folder)) {
    for (const std::string name : idx_names) {
      if (const auto path = find_in_folder(catalog, "mnist/" + name, source.folder))
        arrays.push_back(load_array(*path));
    }
    if (arrays.size() == idx_names.size()) return from_list(arrays);
  }
  const VerifiedFile file = fetch(catalog, "mnist.npz", source);
  return {load_array(file.path, "x_train"), load_array(file.path, "y_train"), load_array(file.path, "x_test"),
          load_array(file.path, "y_test")};
}

Images read_fashion_mnist(const Catalog& catalog, const Source& source) {
  Tensors arrays;
  for (const std::string name : idx_names)
    arrays.push_back(load_array(fetch(catalog, "fashion-mnist/" + name, source).path));
  return from_list(arrays);
}

}  // namespace octavo::datasets
