// Single calls of keras.ops, held to the answers that generate_operation_calls.py took from Keras, and their
// gradients to finite differences too.

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>
#include <numeric>

#include "keras/json.h"
#include "nn/layer_call.h"
#include "nn/operations/operation.h"
#include "nn/structure.h"
#include "octavo/arrays.h"
#include "octavo/function.h"
#include "octavo/ops.h"
#include "support/files.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

struct Answer {
  DType dtype;
  Shape shape;
  std::vector<float> values;
};

struct RecordedCall {
  Config entry;
  std::vector<Answer> results, gradients;

  std::string title() const {
    return entry["class"].as_string() + " " + to_string(entry["arguments"]) + " " +
           to_string(entry["options"]);
  }
};

const Tensor& recorded_operand(const std::string& name) {
  static std::map<std::string, Tensor> loaded;
  if (!loaded.contains(name)) loaded[name] = load_array(fixture("operation_calls.npz"), name);
  return loaded[name];
}

std::vector<RecordedCall> recorded_calls() {
  const std::vector<float> answers = recorded_operand("answers").to_vector();
  auto next = answers.begin();
  const auto answer = [&](DType dtype, const Shape& shape) {
    const auto first = std::exchange(next, next + element_count(shape));
    return Answer{dtype, shape, {first, next}};
  };
  std::vector<RecordedCall> calls;
  const Config entries = parse_json(contents(fixture("operation_calls.json")));
  for (const Config& entry : entries.as_list()) {
    RecordedCall& call = calls.emplace_back(RecordedCall{entry, {}, {}});
    for (const Config& result : entry["results"].as_list()) {
      DType dtype = float32;
      Shape shape;
      from_config(result.as_list()[0], dtype);
      from_config(result.as_list()[1], shape);
      call.results.push_back(answer(dtype, shape));
    }
    for (const Config& source : entry["sources"].as_list())
      call.gradients.push_back(answer(float32, recorded_operand(source.as_string()).shape()));
  }
  return calls;
}

bool names_batch(const std::string& name) { return std::isupper(name[0]) != 0; }

/// A recorded call, ready to run. Where it has a batch, its other operands are constants.
class PreparedCall {
 public:
  PreparedCall(const Config& entry, bool has_batch)
      : operation_(find_operation(entry["class"].as_string())),
        options_(operation_.options),
        has_batch_(has_batch) {
    const auto wired = [&](const Config& leaf) {
      if (leaf["class_name"] != "operand") return leaf;
      const std::string& name = leaf["config"].as_string();
      if (has_batch && !names_batch(name)) return constant_config(recorded_operand(name));
      if (std::ranges::count(names_, name) == 0) names_.push_back(name);
      return symbol_argument(position_of(name));
    };
    arguments_ = with_leaves(entry["arguments"], wired).as_list();
    arguments_.resize(std::max(arguments_.size(), operation_.parameters.size()));
    for (const auto& [key, value] : entry["options"].as_object())
      options_.set(key, with_leaves(value, wired));
  }

  std::size_t position_of(const std::string& name) const {
    return std::ranges::find(names_, name) - names_.begin();
  }

  bool takes(const std::string& name) const { return position_of(name) < names_.size(); }

  Tensors operands() const {
    Tensors tensors;
    for (const std::string& name : names_) tensors.push_back(recorded_operand(name));
    return tensors;
  }

  Tensors operator()(const Tensors& values) const {
    OperationCall call(options_, arguments_, values);
    call.has_batch = has_batch_;
    return operation_.compute(call);
  }

 private:
  const Operation& operation_;
  Config options_;
  Config::List arguments_;
  std::vector<std::string> names_;
  bool has_batch_;
};

/// Without a tolerance, the elements must be equal. A gradient counts only where Keras's is finite.
::testing::AssertionResult matches(const Tensor& actual, const Answer& expected, double tolerance,
                                   bool is_gradient = false) {
  if (actual.dtype() != expected.dtype || actual.shape() != expected.shape) {
    return ::testing::AssertionFailure()
           << actual << " is not " << to_string(expected.dtype) << to_string(expected.shape);
  }
  const std::vector<float> values = actual.to_vector();
  for (std::size_t i = 0; i < values.size(); ++i) {
    const float ours = values[i], theirs = expected.values[i];
    const double allowed = is_floating(expected.dtype) ? tolerance * (0.1 + std::abs(theirs)) : 0;
    const bool agrees = std::isfinite(theirs)
                            ? std::abs(ours - theirs) <= allowed
                            : is_gradient || ours == theirs || (std::isnan(ours) && std::isnan(theirs));
    if (!agrees)
      return ::testing::AssertionFailure() << "element " << i << " is " << ours << ", not " << theirs;
  }
  return ::testing::AssertionSuccess();
}

double tolerance_for(const RecordedCall& call) {
  if (call.entry["class"] == "Nextafter") return 0;
  return call.entry["class"] == "PerspectiveTransform" ? 2e-4 : 2e-5;  // Keras solves a system in float32
}

/// How the loss of `expect_results_and_gradients` changes between two lists of results, in double precision.
double change_of_loss(const Tensors& from, const Tensors& to, std::size_t results) {
  double change = 0;
  for (std::size_t i = 0; i < results; ++i) {
    if (from[i].dtype() != float32) continue;
    const std::vector<float> before = from[i].to_vector(), after = to[i].to_vector();
    for (std::size_t j = 0; j < before.size(); ++j) {
      if (std::isfinite(before[j]) || std::isfinite(after[j]))
        change += (double{after[j]} - before[j]) * std::cos(j);
    }
  }
  return change;
}

/// Whether the gradient gives the loss's slope along a random direction. A long step may cross a kink and a
/// short one drowns in rounding, so it is enough that one of a few lengths agrees.
::testing::AssertionResult gives_slope(const Tensor& gradient, const Function<Tensors>& run,
                                       const Tensors& operands, std::size_t source, std::size_t results) {
  const std::vector<float> x = operands[source].to_vector(), slopes = gradient.to_vector();
  std::vector<float> direction = normal_tensor(gradient.shape(), 1).to_vector();
  for (std::size_t i = 0; i < x.size(); ++i) direction[i] = std::isfinite(x[i]) ? direction[i] : 0;
  const auto moved_by = [&](float distance) {
    std::vector<float> elements = x;
    for (std::size_t i = 0; i < x.size(); ++i) elements[i] += distance * direction[i];
    Tensors moved = operands;
    moved[source] = floats(elements, gradient.shape());
    return run(moved);
  };
  const double slope = std::inner_product(slopes.begin(), slopes.end(), direction.begin(), 0.0);
  const double norm = std::sqrt(std::inner_product(slopes.begin(), slopes.end(), slopes.begin(), 0.0));
  auto failure = ::testing::AssertionFailure() << "the slope is " << slope << ", but finite differences give";
  for (const float step : {4e-3F, 1e-3F, 2e-4F, 5e-5F}) {
    const double measured = change_of_loss(moved_by(-step), moved_by(step), results) / (2 * step);
    if (std::abs(measured - slope) <= 3e-3 * (norm + 0.1)) return ::testing::AssertionSuccess();
    failure << " " << measured;
  }
  return failure;
}

/// A few calls test conventions where the gradient is not a slope: at ties, on the edges of bins, and for an
/// index out of range, which as in JAX passes nothing back to the element that it is clamped to.
bool tests_a_convention(const Config& name, const PreparedCall& call) {
  return ((name == "Sort" || name == "TopK") && call.takes("TIES")) ||
         (name == "Histogram" && call.takes("marks")) || (name == "GetItem" && call.takes("pairs"));
}

void expect_results_and_gradients(const RecordedCall& call) {
  const PreparedCall prepared(call.entry, false);
  std::vector<std::size_t> positions;
  for (const Config& name : call.entry["sources"].as_list())
    positions.push_back(prepared.position_of(name.as_string()));
  const auto run = function([&](const Tensors& values) {
    Tensors results = prepared(values), sources;
    Tensor loss = zeros({});
    for (const Tensor& y : results) {
      if (y.dtype() == float32) loss = loss + sum(reshape(y, {y.size()}) * cos(arange(y.size())));
    }
    for (const std::size_t position : positions) sources.push_back(values.at(position));
    if (!sources.empty()) {
      for (const Tensor& gradient : gradients(loss, sources)) results.push_back(gradient);
    }
    return results;
  });
  const Tensors operands = prepared.operands(), outputs = run(operands);
  const std::size_t count = call.results.size();
  ASSERT_EQ(outputs.size(), count + call.gradients.size());
  for (std::size_t i = 0; i < count; ++i)
    EXPECT_TRUE(matches(outputs[i], call.results[i], tolerance_for(call))) << "result " << i;
  for (std::size_t i = 0; i < positions.size(); ++i) {
    const Tensor& gradient = outputs[count + i];
    EXPECT_TRUE(matches(gradient, call.gradients[i], 10 * tolerance_for(call), true)) << "gradient " << i;
    if (tests_a_convention(call.entry["class"], prepared)) continue;
    EXPECT_TRUE(gives_slope(gradient, run, operands, positions[i], count)) << "gradient " << i;
  }
}

/// The last row gives way to two copies of the first, as padding would, and the others must not notice.
void expect_rows_kept_apart(const RecordedCall& call) {
  const PreparedCall prepared(call.entry, true);
  Tensors operands = prepared.operands();
  const bool has_rows = !operands.empty();
  for (Tensor& x : operands) x = take(x, Tensor(std::vector<std::int32_t>{0, 1, 0, 0}, {4}));
  if (call.entry["mixes_rows"] == true) {
    EXPECT_TRUE(refuses([&] { prepared(prepared.operands()); }, "across the batch axis"));
    return;
  }
  const Tensors results = function([&](const Tensors& values) { return prepared(values); })(operands);
  ASSERT_EQ(results.size(), call.results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    Answer expected = call.results[i];
    if (has_rows) expected.shape.at(0) = 2;
    EXPECT_TRUE(matches(has_rows ? slice(results[i], 0, 0, 2) : results[i], expected, tolerance_for(call)));
  }
}

TEST(OperationCalls, GiveKerassResultsAndGradients) {
  for (const RecordedCall& call : recorded_calls()) {
    SCOPED_TRACE(call.title());
    EXPECT_NO_THROW(expect_results_and_gradients(call));
  }
}

TEST(OperationCalls, KeepRowsApartOrAreRefused) {
  for (const RecordedCall& call : recorded_calls()) {
    SCOPED_TRACE(call.title());
    EXPECT_NO_THROW(expect_rows_kept_apart(call));
  }
}

TEST(OperationCalls, GiveKerassDtypesForBfloat16) {
  for (const RecordedCall& call : recorded_calls()) {
    if (call.entry["bfloat16"].is_null()) continue;
    SCOPED_TRACE(call.title());
    const PreparedCall prepared(call.entry, false);
    Tensors operands = prepared.operands();
    for (Tensor& x : operands) x = x.dtype() == float32 ? cast(x, bfloat16) : x;
    Config::List dtypes;
    const auto run = function([&](const Tensors& values) { return prepared(values); });
    if (call.entry["class"] == "Nextafter") {
      EXPECT_TRUE(refuses([&] { run(operands); }, "only float32"));
      continue;
    }
    EXPECT_NO_THROW(for (const Tensor& y : run(operands)) dtypes.push_back(to_config(y.dtype())));
    EXPECT_EQ(to_string(Config(dtypes)), to_string(call.entry["bfloat16"]));
  }
}

TEST(OperationCalls, HaveKerassSignatures) {
  for (const RecordedCall& call : recorded_calls()) {
    if (call.entry["module"].is_null()) continue;
    SCOPED_TRACE(call.title());
    const Operation& operation = find_operation(call.entry["class"].as_string());
    EXPECT_EQ(operation.module, call.entry["module"].as_string());
    EXPECT_TRUE(Config(Config::List(operation.parameters.begin(), operation.parameters.end())) ==
                call.entry["parameters"]);
    const Config options = operation.options;
    for (const auto& [key, value] : call.entry["defaults"].as_object())
      EXPECT_TRUE(options[key] == value || (options[key].is_null() && value == false)) << key;
  }
}

TEST(OperationCalls, RefuseShapesThatDependOnTheData) {
  const auto refusal = [](const std::string& entry, const std::string& words) {
    return refuses([&] { PreparedCall(parse_json(entry), false)({}); }, words);
  };
  EXPECT_TRUE(refusal(R"({"class": "Unique", "arguments": [[1, 2]], "options": {}})", "give size"));
  EXPECT_TRUE(refusal(R"({"class": "Bincount", "arguments": [[1, 2]], "options": {}})", "give minlength"));
  EXPECT_TRUE(
      refusal(R"({"class": "SegmentSum", "arguments": [[1], [0]], "options": {}})", "give num_segments"));
  EXPECT_TRUE(refusal(R"({"class": "Arange", "arguments": [[3]], "options": {}})", "must be numbers"));
  EXPECT_TRUE(
      refusal(R"({"class": "Nonzero", "arguments": [[1]], "options": {}})", "'Nonzero' is not among"));
  EXPECT_TRUE(refusal(R"({"class": "Eye", "arguments": [1000000], "options": {}})", "at most"));
}

}  // namespace
}  // namespace octavo::testing
