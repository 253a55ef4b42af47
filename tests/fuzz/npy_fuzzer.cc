#include "fuzzing.h"
#include "octavo/file_datasets.h"

using namespace octavo;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    testing::read_through(npy_dataset(testing::file_with(testing::bytes_of(data, size))));
  } catch (const InvalidInput&) {
  }
  return 0;
}
