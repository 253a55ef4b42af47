#include "data/images/decode.h"
#include "data/images/mask.h"
#include "fuzzing.h"

using namespace octavo;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    decode_mask(testing::bytes_of(data, size), {3, 2});
    for (const std::int64_t channels : {0, 1, 4})
      decode_image_bytes(testing::bytes_of(data, size), {channels});
  } catch (const BadRecord&) {
  }
  return 0;
}
