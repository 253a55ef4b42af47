#include "fuzzing.h"
#include "octavo/tfrecord.h"

using namespace octavo;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string path = testing::file_with(testing::bytes_of(data, size));
  testing::read_through(tfrecord_dataset(path));
  testing::read_through(text_line_dataset(path));
  testing::read_through(fixed_length_record_dataset(path, 50, {.header_bytes = 3, .footer_bytes = 2}));
  return 0;
}
