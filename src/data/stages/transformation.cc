#include "data/stages/transformation.h"

namespace octavo::detail {
namespace {

using Wrap = std::function<Stream(Stream, std::uint64_t)>;

class Wrapping final : public Transformation {
 public:
  Wrapping(const Dataset& input, std::int64_t cardinality, Wrap wrap)
      : Transformation(input), cardinality_(cardinality), wrap_(std::move(wrap)) {}

  Stream open(std::uint64_t pass) const override { return wrap_(open_input(pass), pass); }
  std::int64_t cardinality() const override { return cardinality_; }

 private:
  std::int64_t cardinality_;
  Wrap wrap_;
};

}  // namespace

Dataset transformed(const Dataset& input, std::int64_t cardinality, Wrap wrap) {
  return Dataset(std::make_shared<Wrapping>(input, cardinality, std::move(wrap)));
}

Dataset transformed_at_random(const Dataset& input, std::int64_t cardinality,
                              std::function<Stream(Stream, HostRandom)> wrap) {
  const auto stage = std::make_shared<Wrapping>(
      input, cardinality,
      [wrap = std::move(wrap), seed = next_dataset_random().bits()](Stream stream, std::uint64_t pass) {
        return wrap(std::move(stream), HostRandom(seed, pass));
      });
  if (!stage->passes) stage->passes = std::make_shared<std::atomic<std::uint64_t>>(0);
  return Dataset(stage);
}

}  // namespace octavo::detail
