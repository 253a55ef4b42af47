#include "train/callbacks/monitor.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/text.h"
#include "octavo/interop.h"
#include "train/callbacks/built_in.h"

namespace octavo {
namespace {

double sign_of(const std::string& name, const std::string& mode) {
  if (mode == "min" || mode == "max") return mode == "max" ? 1 : -1;
  if (mode != "auto") refuse("the mode must be 'auto', 'min' or 'max', not '{}'", mode);
  // An output's name comes first, so the last word that says anything decides.
  const std::vector<std::pair<double, std::vector<std::string>>> words{
      {-1,
       {"loss", "error", "crossentropy", "mae", "mse", "mape", "msle", "hinge", "divergence", "poisson",
        "logcosh", "false_"}},
      {1,
       {"acc", "auc", "precision", "recall", "_score", "iou", "io_u", "sensitivity", "specificity",
        "similarity", "correlation", "true_"}}};
  double sign = 0;
  std::size_t last = 0;
  for (const auto& [direction, list] : words) {
    for (const std::string& word : list) {
      const std::size_t found = lowercase(name).rfind(word);
      if (found == std::string::npos || found < last) continue;
      last = found;
      sign = direction;
    }
  }
  if (sign == 0) refuse("cannot tell whether '{}' should rise or fall; set the mode to 'max' or 'min'", name);
  return sign;
}

[[noreturn]] void refuse_absent(const std::string& name, const std::vector<std::string>& present) {
  refuse("'{}' cannot be monitored, because the logs have only {}{}", name, join(present),
         name.starts_with("val_") ? "; those of validation need validation data" : "");
}

}  // namespace

bool is_higher_better(const std::string& log_name) { return sign_of(log_name, "auto") > 0; }

Monitor::Monitor(std::string name, const std::string& mode, double min_delta)
    : name_(std::move(name)), sign_(sign_of(name_, mode)), min_delta_(std::abs(min_delta)) {}

bool knows_all_logs(const FitState& fit) {
  return std::ranges::none_of(fit.options.callbacks, [](const Callback& callback) {
    return dynamic_cast<const BuiltInCallback*>(&callback.definition()) == nullptr;
  });
}

void Monitor::require_in(const FitState& fit) const {
  if (std::ranges::count(fit.log_names, name_) == 0 && knows_all_logs(fit))
    refuse_absent(name_, fit.log_names);
}

double Monitor::read(const Logs& logs) const {
  if (logs.contains(name_)) return logs.at(name_);
  std::vector<std::string> present;
  for (const auto& [name, value] : logs) present.push_back(name);
  refuse_absent(name_, present);
}

bool Monitor::improves(double value, const std::optional<double>& best) const {
  return best ? sign_ * (value - *best) > min_delta_ : !std::isnan(value);
}

}  // namespace octavo
