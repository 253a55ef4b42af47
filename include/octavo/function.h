#pragma once

#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "octavo/precision.h"
#include "octavo/tensor.h"
#include "octavo/variable.h"

namespace octavo::detail {
class FunctionState;
}  // namespace octavo::detail

#pragma GCC visibility push(default)
namespace octavo {

namespace detail {

/// A function from a list of tensors to a list of tensors.
class AnyFunction {
 public:
  AnyFunction(std::function<Tensors(const Tensors&)> body, std::string name);
  Tensors call(const Tensors& arguments) const;

 private:
  friend struct Access;
  std::shared_ptr<FunctionState> state_;
};

void require_argument_count(std::size_t given, std::size_t expected);

/// Calls a body that takes either one list or separate tensors.
template <class Result, class... Parameters>
Result call_with(const std::function<Result(Parameters...)>& body, const Tensors& arguments) {
  if constexpr ((std::is_same_v<std::remove_cvref_t<Parameters>, Tensors> || ...)) {
    return body(arguments);
  } else {
    require_argument_count(arguments.size(), sizeof...(Parameters));
    return [&]<std::size_t... I>(std::index_sequence<I...>) { return body(arguments[I]...); }
    (std::index_sequence_for<Parameters...>());
  }
}

template <class Result, class... Parameters>
std::function<Tensors(const Tensors&)> on_lists(std::function<Result(Parameters...)> body) {
  return [body = std::move(body)](const Tensors& arguments) -> Tensors {
    if constexpr (std::is_void_v<Result>) {
      call_with(body, arguments);
      return {};
    } else {
      return OneOrMore<Tensor>(call_with(body, arguments)).items;
    }
  };
}

/// Gives a list of results the form that the body returned them in: nothing, one, or the list.
template <class Result, class T>
auto as_returned([[maybe_unused]] std::vector<T> results) {
  if constexpr (std::is_same_v<Result, Tensors>) {
    return results;
  } else if constexpr (!std::is_void_v<Result>) {
    return std::move(results[0]);
  }
}
}  // namespace detail

/// A compiled function; see `function`. `Result` is void, Tensor or Tensors.
template <class Result>
class Function : public detail::AnyFunction {
 public:
  using AnyFunction::AnyFunction;

  template <std::convertible_to<Tensor>... Arguments>
  Result operator()(const Arguments&... arguments) const {
    return (*this)(Tensors{Tensor(arguments)...});
  }
  Result operator()(const Tensors& arguments) const { return detail::as_returned<Result>(call(arguments)); }
};

/// Compiles `body`, which takes tensors (or one list of them) and returns nothing, a tensor or a list.
/// It is traced once for each combination of argument types and devices, so its C++ side effects happen
/// only then and captured numbers are frozen. Variables are found by use, and stay live.
template <class Body>
auto function(Body body, std::string name = "function") {
  std::function typed{std::move(body)};
  using Result = typename decltype(typed)::result_type;
  return Function<Result>(detail::on_lists(std::move(typed)), std::move(name));
}

/// The gradient of the sum of `loss` for each source, or zeros where it does not depend on one. It is
/// taken from the trace, so it must be called inside a function.
Tensors gradients(const Tensor& loss, const Variables& sources);
Tensors gradients(const Tensor& loss, const Tensors& sources);

struct ScanResult {
  Tensors carries{};
  Tensors outputs{};
};

struct ScanOptions {
  std::int64_t length = none;  ///< needed only without sequences
  bool reverse = false;
};

/// A differentiable loop along the first axis of `sequences`. `body` maps the carries and one slice of each
/// sequence to the next carries and one slice of each output. It is traced once, whatever the length.
ScanResult scan(const std::function<ScanResult(const Tensors& carries, const Tensors& slices)>& body,
                const Tensors& initial, const Tensors& sequences, const ScanOptions& options = {});

/// Runs `body` on the device `count` times, with the int32 index. It acts through variables. The count is
/// a tensor, so changing it compiles nothing.
void repeat(const Tensor& count, const std::function<void(const Tensor& index)>& body);

/// Replaces the values with what `body` makes of them for as long as `condition`, a single element, is true
/// of them, and gives the last ones. They keep their dtypes and shapes. Both functions may read and assign
/// variables. It has no gradient, and replicas may disagree on the condition only if they exchange nothing
/// in the loop.
Tensors while_loop(const std::function<Tensor(const Tensors&)>& condition,
                   const std::function<Tensors(const Tensors&)>& body, const Tensors& initial);

struct Compilation {
  std::string function;
  std::string cause;  ///< such as "argument 0 changed from float32(8, 4) to float32(16, 4)"
  double seconds = 0;
};

/// The compilations of functions in this process so far, up to the latest 10,000.
std::vector<Compilation> compilations();

}  // namespace octavo
#pragma GCC visibility pop
