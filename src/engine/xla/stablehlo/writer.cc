#include "engine/xla/stablehlo/writer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/numbers.h"
#include "base/text.h"

namespace octavo::xla {
namespace {

/// MLIR spells infinities and NaNs only as bit patterns.
std::string float_literal(DType dtype, float number) {
  if (dtype == bfloat16) number = from_bfloat16(to_bfloat16(number));
  if (dtype == float16) number = from_float16(to_float16(number));
  if (std::isfinite(number)) return fmt::format("{:.8e}", number);
  if (dtype == float16) return fmt::format("0x{:X}", to_float16(number));
  return fmt::format("0x{:X}",
                     dtype == bfloat16 ? to_bfloat16(number) : std::bit_cast<std::uint32_t>(number));
}

std::string literal(DType dtype, double number) {
  if (is_floating(dtype)) return float_literal(dtype, static_cast<float>(number));
  if (dtype == boolean) return number != 0 ? "true" : "false";
  return std::to_string(static_cast<std::int64_t>(number));
}

std::string names_text(const Terms& terms) {
  std::vector<std::string> names;
  for (const Term& term : terms) names.push_back(term.name);
  return join(names);
}

std::string tensor_text(const Shape& shape, const char* element) {
  std::string text = "tensor<";
  for (const std::int64_t size : shape) text += std::to_string(size) + "x";
  return text + element + ">";
}

std::string term_types_text(const Terms& terms) {
  std::vector<std::string> texts;
  for (const Term& term : terms)
    texts.push_back(term.is_complex ? tensor_text(term.shape(), "complex<f32>") : type_text(term.type));
  return join(texts);
}

Shape one_row_of(Shape shape) {
  shape[0] = 1;
  return shape;
}

}  // namespace

ir::Types types_of(const Terms& terms) {
  ir::Types types;
  for (const Term& term : terms) types.push_back(term.type);
  return types;
}

std::string type_text(const ir::Type& type) {
  constexpr std::array elements{"i1", "ui8", "i32", "ui32", "bf16", "f32", /* string */ "", "f16"};
  return tensor_text(type.shape, elements[static_cast<std::size_t>(type.dtype)]);
}

std::string types_text(const ir::Types& types) {
  std::vector<std::string> texts;
  for (const ir::Type& type : types) texts.push_back(type_text(type));
  return join(texts);
}

std::string list_text(const Ints& values) { return fmt::format("[{}]", fmt::join(values, ", ")); }

std::string array_text(const Ints& values) {
  return values.empty() ? "array<i64>" : fmt::format("array<i64: {}>", fmt::join(values, ", "));
}

std::string padding_text(const Ints& low, const Ints& high) {
  std::vector<std::string> pairs;
  for (std::size_t i = 0; i < low.size(); ++i) pairs.push_back(list_text({low[i], high[i]}));
  return fmt::format("padding = dense<[{}]> : tensor<{}x2xi64>", join(pairs), low.size());
}

std::string string_text(std::string_view text) {
  std::string quoted = "\"";
  for (const unsigned char letter : text) {
    const bool plain = letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
    quoted += plain ? std::string(1, static_cast<char>(letter)) : fmt::format("\\{:02X}", letter);
  }
  return quoted + "\"";
}

std::string Windows::text() const {
  return fmt::format("window_dimensions = {}, window_strides = {}", array_text(sizes), array_text(strides));
}

std::string Writer::precision_config() const {
  constexpr std::array names{"DEFAULT", "HIGH", "HIGHEST"};
  return fmt::format("precision_config = [#stablehlo<precision {0}>, #stablehlo<precision {0}>]",
                     names[static_cast<std::size_t>(precision_)]);
}

void Writer::set_location(std::string_view name) { location_ = " loc(" + string_text(name) + ")"; }

Terms Writer::declare(const ir::Types& types) {
  Terms terms;
  for (const ir::Type& type : types) terms.push_back({"%v" + std::to_string(names_++), type});
  return terms;
}

void Writer::append(const Terms& results, std::string_view name, const Terms& operands,
                    const std::string& attributes, const std::vector<std::string>& regions) {
  text_ += indent_ + (results.empty() ? "" : names_text(results) + " = ");
  const char* dialect = name.find('.') == std::string_view::npos ? "stablehlo." : "";
  text_ += fmt::format("\"{}{}\"({})", dialect, name, names_text(operands));
  if (!regions.empty()) text_ += " (" + join(regions) + ")";
  if (!attributes.empty()) text_ += " {" + attributes + "}";
  text_ += fmt::format(" : ({}) -> ({}){}\n", term_types_text(operands), term_types_text(results), location_);
}

Terms Writer::op(std::string_view name, const Terms& operands, const ir::Types& results,
                 const std::string& attributes, const std::vector<std::string>& regions) {
  Terms terms = declare(results);
  append(terms, name, operands, attributes, regions);
  return terms;
}

Term Writer::value(std::string_view name, const Terms& operands, const ir::Type& result,
                   const std::string& attributes, const std::vector<std::string>& regions) {
  return op(name, operands, {result}, attributes, regions)[0];
}

std::string Writer::region(const ir::Types& arguments, const std::function<Terms(const Terms&)>& body) {
  const Terms terms = declare(arguments);
  std::vector<std::string> declarations;
  for (const Term& term : terms) declarations.push_back(term.name + ": " + type_text(term.type));
  std::string outer_text =
      std::exchange(text_, fmt::format("{{\n{}^bb0({}):\n", indent_, join(declarations)));
  const std::string outer_indent = indent_, outer_location = location_;
  indent_ += "  ";
  op("return", body(terms), {});
  indent_ = outer_indent;
  location_ = outer_location;
  const std::string inner_text = std::exchange(text_, std::move(outer_text));
  return inner_text + indent_ + "}";
}

std::string Writer::reducer(std::string_view name, DType dtype) {
  const ir::Type type{dtype, {}};
  return region({type, type}, [&](const Terms& pair) { return op(name, pair, {type}); });
}

Term Writer::scalar(DType dtype, double number) {
  const ir::Type type{dtype, {}};
  return value("constant", {}, type,
               fmt::format("value = dense<{}> : {}", literal(dtype, number), type_text(type)));
}

Term Writer::full(const ir::Type& type, double number) {
  Term element = scalar(type.dtype, number);
  if (type.rank() == 0) return element;
  return value("broadcast_in_dim", {element}, type, "broadcast_dimensions = array<i64>");
}

Term Writer::compare(std::string_view direction, const Term& a, const Term& b) {
  return value("compare", {a, b}, {boolean, a.shape()},
               fmt::format("comparison_direction = #stablehlo<comparison_direction {}>", direction));
}

Term Writer::convert(const Term& x, DType dtype) {
  return x.type.dtype == dtype ? x : value("convert", {x}, {dtype, x.shape()});
}

Term Writer::reshape(const Term& x, const Shape& shape) {
  return x.shape() == shape ? x : value("reshape", {x}, {x.type.dtype, shape});
}

Term Writer::transpose(const Term& x, const Ints& permutation) {
  if (std::ranges::is_sorted(permutation)) return x;
  Shape shape;
  for (const std::int64_t axis : permutation) shape.push_back(x.shape()[axis]);
  return value("transpose", {x}, {x.type.dtype, shape}, "permutation = " + array_text(permutation));
}

Term Writer::pad(const Term& x, double number, const Ints& low, const Ints& high, const Ints& step) {
  Shape shape = x.shape();
  Ints between;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    shape[i] = low[i] + spread(shape[i], step[i]) + high[i];
    between.push_back(step[i] - 1);
  }
  if (shape == x.shape() && low == Ints(low.size(), 0) && high == low) return x;
  return value("pad", {x, scalar(x.type.dtype, number)}, {x.type.dtype, shape},
               fmt::format("edge_padding_low = {}, edge_padding_high = {}, interior_padding = {}",
                           array_text(low), array_text(high), array_text(between)));
}

Term Writer::slice(const Term& x, const Ints& start, const Shape& shape, const Ints& step) {
  if (shape == x.shape()) return x;
  Ints stop = start;
  for (std::size_t i = 0; i < shape.size(); ++i) stop[i] += spread(shape[i], step[i]);
  return value("slice", {x}, {x.type.dtype, shape},
               fmt::format("start_indices = {}, limit_indices = {}, strides = {}", array_text(start),
                           array_text(stop), array_text(step)));
}

Terms Writer::row_start(const Term& table, const Term& index) {
  return joined(Terms{index}, Terms(table.type.rank() - 1, scalar(int32, 0)));
}

Term Writer::row(const Term& table, const Term& index) {
  const Shape shape = one_row_of(table.shape());
  const Term picked = value("dynamic_slice", joined(Terms{table}, row_start(table, index)),
                            {table.type.dtype, shape}, "slice_sizes = " + array_text(shape));
  return reshape(picked, subvector(shape, 1));
}

Term Writer::with_row(const Term& table, const Term& index, const Term& row) {
  const Terms operands{table, reshape(row, one_row_of(table.shape()))};
  return value("dynamic_update_slice", joined(operands, row_start(table, index)), table.type);
}

Term Writer::reduce_window(const Term& x, std::string_view combine, double start, const Windows& windows) {
  Shape shape = x.shape();
  for (std::size_t i = 0; i < shape.size(); ++i)
    shape[i] = (windows.low[i] + shape[i] + windows.high[i] - windows.sizes[i]) / windows.strides[i] + 1;
  const DType dtype = x.type.dtype;
  return value("reduce_window", {x, scalar(dtype, start)}, {dtype, shape},
               windows.text() + ", " + padding_text(windows.low, windows.high), {reducer(combine, dtype)});
}

Terms Writer::fft(const Term& real, const Term& imaginary) {
  Term signal = declare({real.type})[0], spectrum = declare({real.type})[0];
  signal.is_complex = spectrum.is_complex = true;
  append({signal}, "complex", {real, imaginary});
  append({spectrum}, "fft", {signal},
         "fft_type = #stablehlo<fft_type FFT>, fft_length = " + array_text({real.shape().back()}));
  return {value("real", {spectrum}, real.type), value("imag", {spectrum}, real.type)};
}

}  // namespace octavo::xla
