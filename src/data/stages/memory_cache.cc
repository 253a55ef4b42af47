#include <mutex>

#include "data/stages/transformation.h"

namespace octavo {

using namespace detail;

namespace {

class MemoryCache final : public Transformation {
 public:
  using Transformation::Transformation;

  /// The input's first pass is the one kept, whichever pass fills the cache.
  Stream open(std::uint64_t) const override {
    const std::lock_guard lock(mutex_);
    if (kept_) {
      return make_stream([this, at = kept_->begin()]() mutable {
        return at == kept_->end() ? std::nullopt : std::optional(*at++);
      });
    }
    return make_stream([this, input = open_input(0), seen = std::vector<Element>()]() mutable {
      std::optional<Element> element = input->next();
      if (element) seen.push_back(*element);
      if (!element) keep(std::exchange(seen, {}));
      return element;
    });
  }

 private:
  void keep(std::vector<Element> elements) const {
    const std::lock_guard lock(mutex_);
    if (!kept_) kept_ = std::move(elements);
  }

  mutable std::mutex mutex_;
  mutable std::optional<std::vector<Element>> kept_;  // it never changes once it is set
};

}  // namespace

Dataset Dataset::cache() const { return Dataset(std::make_shared<MemoryCache>(*this)); }

}  // namespace octavo
