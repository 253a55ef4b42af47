#include "nn/file_scope.h"

#include "base/fail.h"
#include "nn/network.h"

namespace octavo {
namespace {

constexpr std::int64_t most_listed = 5'000, most_traced = 100'000;

thread_local FileScope* open_scope = nullptr;

/// Its time is bounded by the limit, because what lies inside the layer has been counted already.
std::int64_t calls_within(const Layer& layer) {
  std::int64_t count = 1;
  if (const auto* network = dynamic_cast<const Network*>(&layer.definition())) {
    for (const detail::LayerCall* call : network->calls) count += calls_within(call->layer);
  } else {
    for (const auto& [path, inner] : LayerInternals::nested_layers(layer)) count += calls_within(inner);
  }
  return count;
}

}  // namespace

FileScope::FileScope() : outermost_(open_scope != nullptr ? open_scope : this) { open_scope = outermost_; }

FileScope::~FileScope() {
  if (outermost_ == this) open_scope = nullptr;
}

std::optional<Layer> FileScope::find_shared(const Config& object) const {
  // Keras may leave the mark off a layer's first appearance, so it is found by its name.
  const Config& name = object["config"]["name"];
  if (object["shared_object_id"].is_null() || !name.is_string()) return std::nullopt;
  const auto found = outermost_->made_.find(name.as_string());
  return found == outermost_->made_.end() ? std::nullopt : std::optional(found->second);
}

void FileScope::remember(const Layer& layer) { outermost_->made_.insert_or_assign(layer.name(), layer); }

void FileScope::count_listed_calls(std::int64_t calls) {
  if ((outermost_->listed_ += calls) > most_listed)
    refuse("the model has more than {} layer calls, which is the limit", most_listed);
}

void FileScope::count_traced_calls(const Layer& layer, std::int64_t calls) {
  std::int64_t& traced = outermost_->traced_;
  if (traced <= most_traced) traced += calls * calls_within(layer);
  if (traced > most_traced)
    refuse("its nested models expand to more than {} layer calls, which is the limit", most_traced);
}

}  // namespace octavo
