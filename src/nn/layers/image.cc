#include "base/fail.h"
#include "nn/factories.h"
#include "nn/layers/common.h"
#include "nn/layers/resize.h"
#include "octavo/layers/preprocessing.h"

namespace octavo {
namespace {

/// A number or an array of them, which is written back in the form it was read in.
struct Numbers {
  Numbers(double number) : written(number), values{static_cast<float>(number)} {}
  Tensor as(DType dtype) const { return cast(Tensor(values, shape), dtype); }

  Config written;
  std::vector<float> values;
  Shape shape;
};

/// Appends the numbers of nested lists, and returns their shape.
Shape flatten(const Config& config, std::vector<float>& values) {
  if (!config.is_list() && !config.is_object()) {
    values.push_back(static_cast<float>(config.as_double()));
    return {};
  }
  const Config::List& items = config.as_list();
  if (items.empty()) refuse("the list is empty");
  Shape shape = flatten(items[0], values);
  for (std::size_t i = 1; i < items.size(); ++i) {
    if (flatten(items[i], values) != shape) refuse("the lists in {} differ in length", to_string(config));
  }
  shape.insert(shape.begin(), std::ssize(items));
  return shape;
}

Config to_config(const Numbers& numbers) { return numbers.written; }

void from_config(const Config& config, Numbers& numbers) {
  const bool is_array = config["class_name"] == "__numpy__" || config["class_name"] == "__tensor__";
  std::vector<float> values;
  numbers.shape = flatten(is_array ? config["config"]["value"] : config, values);
  numbers.values = std::move(values);
  numbers.written = config;
}

struct RescalingDefinition : LayerDefinition {
  explicit RescalingDefinition(double factor = 1, double shift = 0) : scale(factor), offset(shift) {}
  std::string class_name() const override { return "Rescaling"; }
  void describe(Fields& field) override {
    field("scale", scale);
    field("offset", offset);
  }
  Tensors call(const Tensors& inputs, const CallOptions&) override {
    const DType dtype = compute_dtype();
    return {cast(inputs[0], dtype) * scale.as(dtype) + offset.as(dtype)};
  }

  Numbers scale, offset;
};

struct ResizingDefinition : LayerDefinition, ResizingOptions {
  explicit ResizingDefinition(std::int64_t rows = 0, std::int64_t columns = 0,
                              const ResizingOptions& options = {})
      : ResizingOptions(options), height(rows), width(columns) {}
  std::string class_name() const override { return "Resizing"; }
  void describe(Fields& field) override {
    field("height", height);
    field("width", width);
    field("interpolation", interpolation);
    field("crop_to_aspect_ratio", crop_to_aspect_ratio);
    field("pad_to_aspect_ratio", pad_to_aspect_ratio);
    field.only("fill_mode", "constant");
    field("fill_value", fill_value);
    field("antialias", antialias);
    field("data_format", data_format);
    field.ignore("bounding_box_format");  // boxes come in a dict, which no layer here takes
  }
  void build(const std::vector<Shape>&) override {
    constexpr std::int64_t longest_side = 1 << 16;
    require_positive("height", height);
    require_positive("width", width);
    if (height > longest_side || width > longest_side)
      refuse("height and width can be at most {}, not {} and {}", longest_side, height, width);
    require_valid(*this);
    if (data_format != "channels_last" && data_format != "channels_first")
      refuse("data_format must be 'channels_last' or 'channels_first', not '{}'", data_format);
  }
  Tensors call(const Tensors& inputs, const CallOptions&) override {
    const bool channels_last = data_format == "channels_last";
    if (inputs[0].rank() != 3) {  // a single image will do too
      require_rank(inputs[0].shape(), 4,
                   channels_last ? "(batch, height, width, channels)" : "(batch, channels, height, width)");
    }
    return {resize_images(inputs[0], channels_last ? -3 : -2, height, width, *this)};
  }

  std::int64_t height, width;
  std::string data_format = "channels_last";
};

}  // namespace

Factories image_layer_classes() { return factories<RescalingDefinition, ResizingDefinition>(); }

Rescaling::Rescaling(double scale, const RescalingOptions& options)
    : Layer(RescalingDefinition(scale, options.offset), options.name) {}
Resizing::Resizing(std::int64_t height, std::int64_t width, const ResizingOptions& options)
    : Layer(ResizingDefinition(height, width, options), options.name) {}

}  // namespace octavo
