#include "fuzzing.h"
#include "octavo/csv.h"

using namespace octavo;

/// The first byte chooses the options, and the rest is the file.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  const std::optional<std::int64_t> header_lines[] = {{}, {}, 0, 2};
  const CsvOptions options{"\0\0;\t"[data[0] % 4], "\0\0.,"[data[0] / 4 % 4], header_lines[data[0] / 16 % 4]};
  const std::string path = testing::file_with(testing::bytes_of(data + 1, size - 1));
  try {
    std::vector<CsvColumns> columns;
    for (const RecordField& field : csv_fields(path, options)) columns.push_back({field.name, field.dtype});
    testing::read_through(csv_dataset(path, columns, options));
  } catch (const InvalidInput&) {
  }
  return 0;
}
