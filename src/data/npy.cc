#include "data/npy.h"

#include <algorithm>
#include <charconv>

#include "base/fail.h"
#include "base/numbers.h"

namespace octavo {
namespace {

constexpr std::int64_t most_header_bytes = 10'000;  // NumPy's own limit
constexpr std::size_t most_axes = 64;

[[noreturn]] void refuse_header(std::string_view key) { refuse("the .npy header has no valid '{}'", key); }

std::string_view skip(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.size(), text.find_first_not_of(characters)));
}

/// The header is a Python dict. This gives its text from a key's value on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t at = header.find(key);
  if (at == std::string_view::npos) refuse_header(key);
  return skip(skip(header.substr(at + key.size()), "'\""), ": ");
}

void parse_dtype(std::string_view text, StoredArray& array) {
  if (text.starts_with('[')) refuse("it is a structured array; save each field as an array of its own");
  text = skip(text, "'\"");
  text = text.substr(0, text.find_first_of("'\""));
  if (text.size() < 2 || std::string_view("<>|=").find(text[0]) == std::string_view::npos)
    refuse_header("descr");
  array.byte_order = text[0] == '>' ? std::endian::big : std::endian::little;
  array.kind = text[1];
  if (array.kind == 'O') {
    refuse(
        "it holds pickled Python objects, which are never loaded; pad the rows to one length and save "
        "numbers");
  }
  if (std::string_view("biuf").find(array.kind) == std::string_view::npos) {
    refuse("dtype '{}' does not hold real numbers; convert the array to integers or floats", text);
  }
  if (std::from_chars(text.data() + 2, text.data() + text.size(), array.item_size).ec != std::errc()) {
    refuse_header("descr");
  }
}

Shape parse_shape(std::string_view text) {
  if (!text.starts_with('(')) refuse_header("shape");
  Shape shape;
  for (text = skip(text.substr(1), " "); !text.starts_with(')');) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    if (error != std::errc() || shape.size() > most_axes) refuse_header("shape");
    text = skip(text.substr(end - text.data()), "L, ");  // Python 2 marked its long integers
  }
  return shape;
}

std::int64_t read_little_endian(ByteReader& reader, int bytes) {
  std::int64_t value = 0;
  int shift = 0;
  for (const unsigned char byte : reader.read_string(bytes)) value |= std::int64_t{byte} << (8 * shift++);
  return value;
}

}  // namespace

std::string read_npy_dictionary(ByteReader& reader) {
  if (reader.read_string(npy_magic.size()) != npy_magic) refuse("not an .npy array");
  const std::int64_t version = read_little_endian(reader, 2);
  if (version < 1 || version > 3) refuse(".npy version {}.{} is not supported", version % 256, version / 256);
  const std::int64_t length = read_little_endian(reader, version == 1 ? 2 : 4);
  if (length > most_header_bytes) {
    refuse("the .npy header has {} bytes, and the limit is {}", length, most_header_bytes);
  }
  return reader.read_string(length);
}

StoredArray read_npy_header(ByteReader& reader) {
  const std::string header = read_npy_dictionary(reader);
  StoredArray array;
  parse_dtype(value_of(header, "descr"), array);
  array.shape = parse_shape(value_of(header, "shape"));
  const std::string_view order = value_of(header, "fortran_order");
  array.column_major = order.starts_with("True");
  if (!array.column_major && !order.starts_with("False")) refuse_header("fortran_order");
  return array;
}

std::string npy_header(DType dtype, const Shape& shape) {
  static_assert(std::endian::native == std::endian::little);
  const char kind = dtype == boolean ? 'b' : to_string(dtype)[0];
  return npy_header(fmt::format("{}{}{}", size_of(dtype) == 1 ? '|' : '<', kind, size_of(dtype)), shape);
}

std::string npy_header(const std::string& descr, const Shape& shape) {
  std::string dict =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': {}, }}", descr, to_string(shape));
  constexpr std::int64_t preamble = 10, alignment = 64;
  dict.resize(round_up(preamble + std::ssize(dict) + 1, alignment) - preamble, ' ');
  dict.back() = '\n';
  const std::string version_and_length{1, 0, static_cast<char>(dict.size()),
                                       static_cast<char>(dict.size() >> 8)};
  return std::string(npy_magic) + version_and_length + dict;
}

}  // namespace octavo
