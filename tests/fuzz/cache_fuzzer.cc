#include "data/tfrecord/records.h"
#include "fuzzing.h"

using namespace octavo;

/// The input is a cache's only element. It gets valid checksums, which mutation would never find.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  constexpr std::uint8_t end_after_one[16] = {2, 0, 0, 0, 0, 0, 0, 0, 1};
  std::string file;
  append_record(file, "Octavo dataset cache, version 1");
  append_record(file, testing::bytes_of(data, size));
  append_record(file, testing::bytes_of(end_after_one, sizeof end_after_one));
  const Dataset cached = Dataset::range(0).cache(testing::file_with(file));
  if (cached.cardinality() != 1) std::abort();
  try {
    testing::read_through(cached);
  } catch (const InvalidInput&) {
  }
  return 0;
}
