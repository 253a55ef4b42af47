#pragma once

// StableHLO as text. Only long-standing ops are written, and in MLIR's generic form, because that is what
// plugins of different ages all parse.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/xla/backend.h"
#include "ir/graph.h"
#include "octavo/precision.h"

namespace octavo::xla {

/// A value of the module that is being written.
struct Term {
  std::string name;
  ir::Type type;
  bool is_complex = false;  // then the dtype is that of its parts

  const Shape& shape() const { return type.shape; }
};
using Terms = std::vector<Term>;

ir::Types types_of(const Terms& terms);

/// "tensor<2x3xf32>".
std::string type_text(const ir::Type& type);
std::string types_text(const ir::Types& types);
/// "[1, 2]".
std::string list_text(const Ints& values);
/// "array<i64: 1, 2>".
std::string array_text(const Ints& values);
/// "padding = dense<[[0, 1]]> : tensor<1x2xi64>".
std::string padding_text(const Ints& low, const Ints& high);
/// In quotes, with escapes.
std::string string_text(std::string_view text);

/// How a window slides along every axis of a tensor. `low` and `high` are the padding.
struct Windows {
  Ints sizes, strides, low, high;

  /// The attributes for the sizes and the strides.
  std::string text() const;
};

/// Appends ops to the body of one function.
class Writer {
 public:
  Writer(Backend backend, int replicas, MatmulPrecision precision)
      : backend_(backend), replicas_(replicas), precision_(precision) {}

  const Backend& backend() const { return backend_; }
  int replicas() const { return replicas_; }
  /// The attribute that every matmul and convolution carries.
  std::string precision_config() const;
  /// Names the ops that follow in profiles and compiler messages.
  void set_location(std::string_view name);
  const std::string& text() const { return text_; }

  /// Fresh names, for the arguments of a function or a region.
  Terms declare(const ir::Types& types);

  /// A name without a dialect is StableHLO's.
  Terms op(std::string_view name, const Terms& operands, const ir::Types& results,
           const std::string& attributes = {}, const std::vector<std::string>& regions = {});
  Term value(std::string_view name, const Terms& operands, const ir::Type& result,
             const std::string& attributes = {}, const std::vector<std::string>& regions = {});

  /// The text of a region. Its ops may read the values around it.
  std::string region(const ir::Types& arguments, const std::function<Terms(const Terms&)>& body);
  /// A region that is one op on two scalars, the only kind that every backend recognises.
  std::string reducer(std::string_view name, DType dtype);

  Term full(const ir::Type& type, double number);
  Term scalar(DType dtype, double number);
  /// `direction` is EQ, NE, LT, LE or GE.
  Term compare(std::string_view direction, const Term& a, const Term& b);
  Term convert(const Term& x, DType dtype);
  Term reshape(const Term& x, const Shape& shape);
  Term transpose(const Term& x, const Ints& permutation);
  /// `number` around each axis, and `step - 1` times between neighbours. Negative amounts crop.
  Term pad(const Term& x, double number, const Ints& low, const Ints& high, const Ints& step);
  /// The part of the given shape that begins at `start`.
  Term slice(const Term& x, const Ints& start, const Shape& shape, const Ints& step);
  /// One slice along the first axis, at a scalar index that is clamped.
  Term row(const Term& table, const Term& index);
  Term with_row(const Term& table, const Term& index, const Term& row);
  /// Folds each window with the op `combine`. `start` is its identity, and fills the padding.
  Term reduce_window(const Term& x, std::string_view combine, double start, const Windows& windows);
  /// The two parts of the transform of the last axis. Complex numbers exist only in here.
  Terms fft(const Term& real, const Term& imaginary);

 private:
  void append(const Terms& results, std::string_view name, const Terms& operands,
              const std::string& attributes = {}, const std::vector<std::string>& regions = {});
  Terms row_start(const Term& table, const Term& index);

  Backend backend_;
  int replicas_;
  MatmulPrecision precision_;
  std::string text_, indent_ = "    ", location_;
  int names_ = 0;
};

}  // namespace octavo::xla
