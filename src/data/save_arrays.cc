#include <fmt/format.h>

#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "base/unicode.h"
#include "data/array_formats.h"
#include "data/csv/cells.h"
#include "data/npy.h"
#include "io/files.h"
#include "io/zip.h"
#include "octavo/arrays.h"
#include "octavo/ops.h"

namespace octavo {
namespace {

std::string extension_of(const std::filesystem::path& path) { return lowercase(path.extension().string()); }

/// The pieces of an .npy file.
struct NpyFile {
  explicit NpyFile(const Tensor& array) {
    if (array.dtype() != DType::string) {
      start = npy_header(array.dtype(), array.shape());
      memory = {static_cast<const char*>(array.data()), array.size() * size_of(array.dtype())};
      return;
    }
    std::vector<std::u32string> texts;
    std::size_t width = 1;
    for (const std::string_view text : array.strings())
      width = std::max(width, texts.emplace_back(code_points(text)).size());
    start = npy_header(fmt::format("<U{}", width), array.shape());
    for (std::u32string& text : texts) {
      text.resize(width);
      start.append(reinterpret_cast<const char*>(text.data()), width * sizeof(char32_t));
    }
  }

  std::string start;
  std::string_view memory;
};

void write_npz(const std::filesystem::path& path, const NamedArrays& arrays) {
  std::vector<NpyFile> files;
  for (const auto& [name, array] : arrays) files.emplace_back(array);
  std::vector<ZipMember> members;
  for (std::size_t i = 0; i < arrays.size(); ++i)
    members.push_back(
        {arrays[i].first + ".npy", std::vector<std::string_view>{files[i].start, files[i].memory}});
  write_zip(path, members);
}

std::int64_t row_count(const Tensor& array) { return array.rank() == 0 ? 1 : array.dim(0); }
std::int64_t column_count(const Tensor& array) {
  return array.rank() == 0 ? 1 : element_count({array.shape().begin() + 1, array.shape().end()});
}

/// Numbers, such as a class called -1, are none.
bool may_be_formula(std::string_view text) {
  if (text.starts_with('+') || text.starts_with('-'))
    return text.find_first_not_of("0123456789.", 1) != std::string::npos && !csv::read_cell(text).is_number();
  return text.find_first_of("=@\t\r") == 0;
}

/// An apostrophe keeps a spreadsheet from taking text for a formula.
std::string csv_field(std::string text) {
  if (may_be_formula(text)) text.insert(0, 1, '\'');
  if (text.find_first_of(",;\t\"\r\n") == std::string::npos) return text;
  std::string escaped;
  for (const char character : text) escaped.append(character == '"' ? 2 : 1, character);
  return '"' + escaped + '"';
}

std::string csv_header(const NamedArrays& arrays) {
  std::vector<std::string> fields;
  for (const auto& [name, array] : arrays) {
    const std::int64_t columns = column_count(array);
    for (std::int64_t i = 0; i < columns; ++i) {
      fields.push_back(csv_field(columns == 1 ? name : fmt::format("{}_{}", name, i)));
    }
  }
  return join(fields, ",");
}

/// Floats get the fewest digits that read back exactly.
std::string element_text(const Tensor& array, std::int64_t index) {
  if (array.dtype() == DType::string) return csv_field(std::string(array.strings()[index]));
  if (array.dtype() == float32) return fmt::to_string(static_cast<const float*>(array.data())[index]);
  if (array.dtype() == int32) return fmt::to_string(static_cast<const std::int32_t*>(array.data())[index]);
  if (array.dtype() == uint32) return fmt::to_string(static_cast<const std::uint32_t*>(array.data())[index]);
  return fmt::to_string(static_cast<const std::uint8_t*>(array.data())[index]);
}

}  // namespace

void write_csv(std::ostream& stream, const NamedArrays& arrays) {
  const std::int64_t rows = row_count(arrays[0].second);
  for (const auto& [name, array] : arrays) {
    if (row_count(array) != rows) {
      refuse("a .csv file cannot hold {} rows of '{}' beside {} of '{}'", row_count(array), name, rows,
             arrays[0].first);
    }
  }
  stream << csv_header(arrays) << '\n';
  for (std::int64_t row = 0; row < rows; ++row) {
    const char* separator = "";
    for (const auto& [name, array] : arrays) {
      const std::int64_t columns = column_count(array);
      for (std::int64_t i = 0; i < columns; ++i) {
        stream << separator << element_text(array, row * columns + i);
        separator = ",";
      }
    }
    stream << '\n';
  }
}

bool holds_one_array(const std::filesystem::path& path) { return extension_of(path) == ".npy"; }
bool holds_columns(const std::filesystem::path& path) { return extension_of(path) == ".csv"; }

void require_array_target(const std::filesystem::path& path, std::size_t arrays) {
  const std::string extension = extension_of(path);
  if (extension != ".npz" && extension != ".npy" && extension != ".csv") {
    refuse("cannot write '{}': the name must end in .npz, .npy or .csv", path.string());
  }
  if (arrays == 0) refuse("cannot write '{}': there are no arrays", path.string());
  if (extension == ".npy" && arrays > 1) {
    refuse("cannot write '{}': an .npy file holds one array, not {}; use .npz or .csv", path.string(),
           arrays);
  }
  require_writable(path);
}

void save_arrays(const std::filesystem::path& path, const NamedArrays& arrays) {
  require_array_target(path, arrays.size());
  NamedArrays on_host;
  std::set<std::string> names;
  for (const auto& [name, array] : arrays) {
    if (!names.insert(name).second)
      refuse("cannot write '{}': two arrays are named '{}'", path.string(), name);
    on_host.emplace_back(
        name,
        (array.dtype() == bfloat16 || array.dtype() == float16 ? cast(array, float32) : array).to(Device()));
  }
  const std::string extension = extension_of(path);
  if (extension == ".npz") {
    replace_file(path, [&](const std::filesystem::path& temporary) { write_npz(temporary, on_host); });
  } else if (extension == ".csv") {
    write_file(path, [&](std::ostream& stream) { write_csv(stream, on_host); });
  } else {
    const NpyFile file(on_host[0].second);
    write_file(path, [&](std::ostream& stream) { stream << file.start << file.memory; });
  }
}

void save_array(const std::filesystem::path& path, const Tensor& array) { save_arrays(path, {{"y", array}}); }

}  // namespace octavo
