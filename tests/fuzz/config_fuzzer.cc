// From the JSON of any Keras generation to a compiled model, and back. The .json fixtures are its seeds.

#include <random>

#include "fuzzing.h"
#include "keras/json.h"
#include "keras/read_model.h"
#include "keras/replaced_value.h"
#include "keras/traced_replay.h"
#include "nn/serialization.h"
#include "octavo/model.h"

using namespace octavo;

namespace {

void collect(const Config& config, std::vector<const Config*>& values) {
  values.push_back(&config);
  if (config.is_list()) {
    for (const Config& item : config.as_list()) collect(item, values);
  } else if (config.is_object()) {
    for (const auto& [key, item] : config.as_object()) collect(item, values);
  }
}

/// One value becomes a wrong one, or a copy of another.
Config mutated(const Config& config, std::minstd_rand& random) {
  std::vector<const Config*> values;
  collect(config, values);
  auto place = static_cast<std::int64_t>(random() % values.size());
  const Config::List& wrong = testing::wrong_values();
  return testing::with_replaced(
      config, place, random() % 2 == 0 ? wrong[random() % wrong.size()] : *values[random() % values.size()]);
}

}  // namespace

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

/// Changing bytes mostly breaks the JSON, so three times in four this changes a value instead.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  std::minstd_rand random(seed);
  try {
    if (random() % 4 == 0) return LLVMFuzzerMutate(data, size, most);
    const std::string text = to_json(mutated(parse_json(testing::bytes_of(data, size)), random));
    return text.copy(reinterpret_cast<char*>(data), most);
  } catch (const InvalidInput&) {
    return LLVMFuzzerMutate(data, size, most);
  }
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    const Config config = parse_json(testing::bytes_of(data, size));
    const Config& traced = config["traced"];  // which an archive keeps in a member of its own
    const Model model = read_model(config, {}, traced);
    if (traced.is_null()) {
      write_architecture(model);
    } else {
      testing::replay_traced(model);
    }
  } catch (const InvalidInput&) {
  }
  return 0;
}
