#include "tensor/gradients.h"

#include "base/fail.h"
#include "ir/build.h"
#include "octavo/function.h"
#include "tensor/shares.h"

namespace octavo {
namespace {

Trace& active_trace() {
  if (Trace::current() == nullptr)
    refuse("gradients must be called inside a function; wrap the step in octavo::function");
  return *Trace::current();
}

}  // namespace

Tensors group_gradients(Trace& trace, const Tensor& loss, const std::vector<ir::Values>& groups,
                        const ir::NodeFilter& is_taped) {
  if (!is_floating(loss.dtype()))
    refuse("gradients: the loss must be floating-point, not {}", to_string(loss.dtype()));
  const ir::Value output = trace.value_of(as_share(loss));
  ir::Values sources;
  for (const ir::Values& group : groups) sources.insert(sources.end(), group.begin(), group.end());
  trace.attentions.choose({output}, sources, is_taped);
  const ir::Values found = ir::vjp({output}, {ir::full_like(output, 1)}, sources, is_taped);
  Tensors result;
  auto next = found.begin();
  for (const ir::Values& group : groups) {
    ir::Value total;
    for (const auto end = next + std::ssize(group); next != end; ++next) {
      if (*next) total = total ? total + *next : *next;
    }
    result.push_back(trace.wrap(total ? total : ir::full_like(group[0], 0)));
  }
  return result;
}

Tensors gradients(const Tensor& loss, const Variables& sources) {
  Trace& trace = active_trace();
  std::vector<ir::Values> groups;
  for (const Variable& source : sources) groups.push_back(trace.history(source));
  return group_gradients(trace, loss, groups);
}

Tensors gradients(const Tensor& loss, const Tensors& sources) {
  Trace& trace = active_trace();
  std::vector<ir::Values> groups;
  for (const Tensor& source : sources) groups.push_back({trace.value_of(source)});
  return group_gradients(trace, loss, groups);
}

}  // namespace octavo
