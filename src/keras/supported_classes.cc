#include "keras/json.h"
#include "nn/serialization.h"
#include "octavo/error.h"
#include "octavo/interop.h"

namespace octavo {
namespace {

template <class Read>
bool can_be_read(const Read& read, const std::string& json) {
  try {
    read(parse_json(json));
    return true;
  } catch (const InvalidInput&) {
    return false;
  }
}

}  // namespace

bool supports_layer(const std::string& json) { return can_be_read(deserialize_layer, json); }
bool supports_loss(const std::string& json) { return can_be_read(deserialize_loss, json); }

}  // namespace octavo
