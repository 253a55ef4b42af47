#pragma once

#include <limits>

#include "data/records/record_source.h"
#include "octavo/model.h"
#include "preprocess/input_step.h"
#include "preprocess/packed_steps.h"

namespace octavo {

/// The shape of one row's targets for an output, unless they are one label.
Shape target_shape(const Model& model, std::size_t output);

/// In a series whose missing cells are filled, a step without its label has this for its class, or else NaN.
inline constexpr std::int32_t missing_class = std::numeric_limits<std::int32_t>::min();

/// Turns each record into one row of a model's inputs, targets and sample weights.
class RowConverter {
 public:
  RowConverter(const Model& model, const RecordSource& source, const Preprocessing& preprocessing);

  /// What a record must hold.
  const Requests& requests() const { return requests_; }
  Dataset operator()(const Dataset& records) const;

 private:
  void add(Request request, FieldStep step, std::optional<PackedStep> packed = {});
  void add_decoded(const InputRecipe& recipe, DType numbers, const FieldStep& step,
                   const RecordSource& source, const SourceOptions& layout);
  void add_wide_integers(const InputRecipe& recipe);
  void add_numbers(const Request& request, const Shape& shape);
  void add_target(const Model& model, std::size_t output, const RecordSource& source,
                  const Preprocessing& preprocessing);

  Requests requests_;
  std::vector<FieldStep> steps_;          // one for each request
  std::vector<PackedStep> packed_steps_;  // they serve instead, if there is one for each
  bool reads_table_;
  bool is_costly_ = false;  // a record takes long enough to be worth a thread
};

}  // namespace octavo
