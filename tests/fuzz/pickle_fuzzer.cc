#include "data/datasets/pickled_rows.h"
#include "fuzzing.h"

using namespace octavo;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    datasets::decode_pickled_rows(testing::bytes_of(data, size));
  } catch (const InvalidInput&) {
  }
  return 0;
}
