// Writes, into the working folder, tiny models and data of the names that the manual's snippets use.

#include <octavo/octavo.h>

namespace ov = octavo;

namespace {

void save(const ov::Model& model, const std::string& name) {
  model.compile({.optimizer = "adam", .loss = "binary_crossentropy", .metrics = {"accuracy"}});
  model.save(name);
}

ov::Tensor labels(std::int64_t rows) { return ov::cast(ov::mod(ov::arange(rows), 2), ov::int32); }

}  // namespace

int main() {
  const auto head = [] { return ov::Dense(1, {.activation = "sigmoid"}); };
  for (const char* name : {"model.keras", "trained.keras"})
    save(ov::Sequential{ov::Input({4}), head()}, name);
  const ov::Tensor x = ov::random_normal({20, 4}), y = labels(20);
  for (const char* name : {"data.npz", "test.npz"}) ov::save_arrays(name, {{"x", x}, {"y", y}});
  ov::save_arrays("splits.npz", {{"x_train", x}, {"y_train", y}, {"x_test", x}, {"y_test", y}});

  save(ov::Sequential{ov::Input({4}), ov::Embedding(16, 4), ov::LSTM(4), head()}, "lstm.keras");
  ov::save_arrays("imdb.npz", {{"x", ov::zeros({5, 500}, ov::int32)}, {"y", labels(5)}});

  const ov::Sequential base(
      ov::Input({4, 4, 3}),
      {ov::Conv2D(2, 3, {.name = "conv5_conv"}), ov::BatchNormalization({.name = "conv5_bn"})},
      {.name = "resnet50"});
  save(ov::Sequential{ov::Input({4, 4, 3}), base, ov::Flatten(), head()}, "convnet.keras");
  ov::TFRecordWriter photos("photos-0.tfrecord");
  photos.write(ov::serialize_example(
      {{"image", ov::read_file(ov::Tensor::from_string("photos/cat/0.png"))}, {"label", 0}}));
  photos.close();
  ov::TFRecordWriter digits("train-0.tfrecord");
  digits.write(ov::serialize_example({{"image", ov::zeros({28, 28}, ov::uint8)}, {"tokens", ov::arange(3)}}));
  digits.close();
}
