#include "preprocess/packed_steps.h"

#include <algorithm>
#include <cstring>

#include "data/stages/transformation.h"

namespace octavo {
namespace {

using detail::PackedRow;

struct PackedConversion {
  std::vector<PackedStep> steps;
  std::shared_ptr<const PackedRow::Layout> layout;
};

class PackedConverting final : public detail::ElementStream {
 public:
  PackedConverting(detail::Stream input, const PackedConversion& conversion)
      : input_(std::move(input)), conversion_(conversion) {}

  std::optional<detail::Element> next() override {
    std::optional<detail::Element> element = input_->next();
    if (!element) return element;
    PackedRow row(conversion_.layout, element->packed.text_bytes());
    try {
      for (std::size_t i = 0; i < conversion_.steps.size(); ++i)
        conversion_.steps[i].write(element->packed, i, row);
    } catch (const InvalidInput&) {
      concerning(element->origin.text(), [] { throw; });
    }
    element->packed = std::move(row);
    return element;
  }

  std::int64_t skip(std::int64_t count) override { return input_->skip(count); }

 private:
  detail::Stream input_;
  const PackedConversion& conversion_;
};

}  // namespace

std::optional<PackedStep> packed_copy(const Request& cells, const Shape& shape, double scale) {
  const std::size_t count = cells.fields.size();
  const ir::Type type{cells.dtype, shape == Shape{none} ? Shape{std::ssize(cells.fields)} : shape};
  if (std::ranges::count(type.shape, none) > 0 || type.size() != std::ssize(cells.fields))
    return std::nullopt;
  if (cells.dtype == DType::string) {
    return PackedStep{type, [count](const PackedRow& record, std::size_t index, PackedRow& row) {
                        for (std::size_t i = 0; i < count; ++i)
                          row.set_string(index, i, record.string(index, i));
                      }};
  }
  if (scale == 1) {
    return PackedStep{type,
                      [bytes = type.bytes()](const PackedRow& record, std::size_t index, PackedRow& row) {
                        std::memcpy(row.memory(index), record.memory(index), bytes);
                      }};
  }
  if (cells.dtype != float32) return std::nullopt;
  return PackedStep{type, [count, factor = static_cast<float>(scale)](const PackedRow& record,
                                                                      std::size_t index, PackedRow& row) {
                      const auto* const from = reinterpret_cast<const float*>(record.memory(index));
                      std::transform(from, from + count, reinterpret_cast<float*>(row.memory(index)),
                                     [&](float value) { return value * factor; });
                    }};
}

Dataset converted_packed(const Dataset& records, std::vector<PackedStep> steps) {
  ir::Types types;
  for (const PackedStep& step : steps) types.push_back(step.type);
  const PackedConversion conversion{std::move(steps), std::make_shared<const PackedRow::Layout>(types)};
  return detail::transformed(records, records.cardinality(),
                             [conversion](detail::Stream input, std::uint64_t) {
                               return std::make_unique<PackedConverting>(std::move(input), conversion);
                             });
}

}  // namespace octavo
