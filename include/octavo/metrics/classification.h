#pragma once

// Metrics for classifiers. An empty `name` stands for the class's, in snake case.

#include <optional>
#include <string>
#include <vector>

#include "octavo/metric.h"

#pragma GCC visibility push(default)
namespace octavo {

struct BinaryAccuracyOptions {
  double threshold = 0.5;
  std::string name{};
};
struct BinaryAccuracy : Metric {
  explicit BinaryAccuracy(const BinaryAccuracyOptions& options = {});
};
struct CategoricalAccuracy : Metric {
  explicit CategoricalAccuracy(const std::string& name = "");
};
struct SparseCategoricalAccuracy : Metric {
  explicit SparseCategoricalAccuracy(const std::string& name = "");
};

struct TopKOptions {
  std::int64_t k = 5;
  std::string name{};
};
struct TopKCategoricalAccuracy : Metric {
  explicit TopKCategoricalAccuracy(const TopKOptions& options = {});
};
struct SparseTopKCategoricalAccuracy : Metric {
  explicit SparseTopKCategoricalAccuracy(const TopKOptions& options = {});
};

struct CountOptions {
  OneOrMore<double> thresholds{};  ///< 0.5 by default; several give one result each
  std::string name{};
};
struct TruePositives : Metric {
  explicit TruePositives(const CountOptions& options = {});
};
struct FalsePositives : Metric {
  explicit FalsePositives(const CountOptions& options = {});
};
struct TrueNegatives : Metric {
  explicit TrueNegatives(const CountOptions& options = {});
};
struct FalseNegatives : Metric {
  explicit FalseNegatives(const CountOptions& options = {});
};

struct PrecisionOptions {
  OneOrMore<double> thresholds{};  ///< 0.5 by default, or none with `top_k`; several give one result each
  std::optional<std::int64_t> top_k{}, class_id{};
  std::string name{};
};
struct Precision : Metric {
  explicit Precision(const PrecisionOptions& options = {});
};
struct Recall : Metric {
  explicit Recall(const PrecisionOptions& options = {});
};

/// Each of these is the best value among the thresholds at which the other rate is at least as given.
struct OperatingPointOptions {
  std::int64_t num_thresholds = 200;
  std::optional<std::int64_t> class_id{};
  std::string name{};
};
struct PrecisionAtRecall : Metric {
  explicit PrecisionAtRecall(double recall, const OperatingPointOptions& options = {});
};
struct RecallAtPrecision : Metric {
  explicit RecallAtPrecision(double precision, const OperatingPointOptions& options = {});
};
struct SensitivityAtSpecificity : Metric {
  explicit SensitivityAtSpecificity(double specificity, const OperatingPointOptions& options = {});
};
struct SpecificityAtSensitivity : Metric {
  explicit SpecificityAtSensitivity(double sensitivity, const OperatingPointOptions& options = {});
};

struct AUCOptions {
  std::int64_t num_thresholds = 200;
  std::string curve = "ROC";                       ///< or "PR", "PRGAIN"
  std::string summation_method = "interpolation";  ///< or "minoring", "majoring"
  std::vector<double> thresholds{};                ///< in place of evenly spaced ones
  bool multi_label = false;                        ///< the mean of each label's own area
  std::vector<double> label_weights{};
  bool from_logits = false;
  std::string name{};
};
struct AUC : Metric {
  explicit AUC(const AUCOptions& options = {});
};

struct FScoreOptions {
  std::optional<std::string> average{};  ///< "micro", "macro" or "weighted"; by default a score per class
  std::optional<double> threshold{};     ///< by default the greatest prediction counts
  std::string name{};
};
struct F1Score : Metric {
  explicit F1Score(const FScoreOptions& options = {});
};
struct FBetaScore : Metric {
  explicit FBetaScore(double beta, const FScoreOptions& options = {});
};

struct IoUOptions {
  std::optional<std::int64_t> ignore_class{};
  bool sparse_y_true = true, sparse_y_pred = true;  ///< false for scores along `axis`
  std::int64_t axis = -1;
  std::string name{};
};
struct IoU : Metric {
  IoU(std::int64_t num_classes, const std::vector<std::int64_t>& target_class_ids,
      const IoUOptions& options = {});
};
struct MeanIoU : Metric {
  explicit MeanIoU(std::int64_t num_classes, const IoUOptions& options = {});
};

struct BinaryIoUOptions {
  std::vector<std::int64_t> target_class_ids{0, 1};
  double threshold = 0.5;
  std::string name{};
};
struct BinaryIoU : Metric {
  explicit BinaryIoU(const BinaryIoUOptions& options = {});
};

}  // namespace octavo
#pragma GCC visibility pop
