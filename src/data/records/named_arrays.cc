#include "data/records/named_arrays.h"

#include "base/fail.h"
#include "base/vectors.h"
#include "io/files.h"
#include "io/input_stream.h"
#include "octavo/datasets.h"
#include "octavo/text.h"

namespace octavo {

bool is_builtin_dataset(const std::string& path) {
  return (path == "mnist" || path == "fashion_mnist" || path == "imdb") && !std::filesystem::exists(path);
}

ArraySource::ArraySource(std::string path, std::int64_t num_words) : path_(std::move(path)) {
  if (!is_builtin_dataset(path_)) {
    copy_.emplace(path_);
    format_ = array_format(path_);
    names_ = format_ == ArrayFormat::npz ? array_names(path_) : std::vector<std::string>{"x"};
    return;
  }
  names_ = {"x_train", "y_train", "x_test", "y_test"};
  if (path_ == "imdb") {
    const datasets::Reviews reviews = datasets::imdb({.num_words = num_words});
    sequences_ = {{"x_train", reviews.x_train}, {"x_test", reviews.x_test}};
    builtin_ = {{"y_train", reviews.y_train}, {"y_test", reviews.y_test}};
  } else {
    const datasets::Images images = path_ == "mnist" ? datasets::mnist() : datasets::fashion_mnist();
    builtin_ = {{"x_train", images.x_train},
                {"y_train", images.y_train},
                {"x_test", images.x_test},
                {"y_test", images.y_test}};
  }
}

std::string ArraySource::format_name() const {
  if (!builtin_.empty()) return "built-in dataset";
  return format_ == ArrayFormat::idx ? "IDX" : format_ == ArrayFormat::npy ? "npy" : "npz";
}

std::string ArraySource::label(const std::string& name) const {
  return format_ == ArrayFormat::npz ? fmt::format("{}: array '{}'", path_, name) : path_;
}

Tensor ArraySource::load(const std::string& name, std::int64_t length) const {
  if (sequences_.contains(name)) return pad_sequences(sequences_.at(name), {.maxlen = length});
  if (builtin_.contains(name)) return builtin_.at(name);
  return format_ == ArrayFormat::npz ? load_array(path_, name) : load_array(path_);
}

Tensor ArraySource::load_quantities(const std::string& name, std::int64_t length) const {
  try {
    return load(name, length);
  } catch (const InvalidInput&) {
    if (!builtin_.empty()) throw;
    return load_array_as_floats(path_, name);  // which refuses any other fault again
  }
}

bool ArraySource::can_be_mapped() const {
  return format_ == ArrayFormat::npy && !is_remote(path_) &&
         !starts_as_gzip(read_file_start(copy_->path(), 2));
}

Dataset ArraySource::rows(const std::string& name) const {
  if (can_be_mapped()) return npy_dataset(path_);
  if (!sequences_.contains(name)) {
    const Tensor array = load(name);
    return concerning(label(name), [&] { return Dataset::from_tensor_slices(array); });
  }
  const Tensors& all = sequences_.at(name);
  return Dataset::range(std::ssize(all)).map([all](const Tensor& index) {
    return all[index.item<std::int32_t>()];
  });
}

RecordField ArraySource::describe(const std::string& name) const {
  if (sequences_.contains(name)) return {name, int32, {std::ssize(sequences_.at(name)), none}};
  if (can_be_mapped()) {
    const Dataset all = rows(name);
    if (const auto first = all.iterator().next())
      return {name, first->front().dtype(), joined(Shape{all.cardinality()}, first->front().shape())};
  }
  const Tensor array = load(name);
  return {name, array.dtype(), array.shape()};
}

}  // namespace octavo
