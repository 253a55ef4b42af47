#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "ir/spelled_attention.h"
#include "tensor/access.h"

namespace octavo {

struct RowTracker;

/// A finished trace. Its graph maps (arguments, captures, variables) to (outputs, written variables).
struct Traced {
  std::shared_ptr<ir::Graph> graph;
  std::int64_t arguments = 0;
  Tensors captures;          // tensors from outside that the body used
  Variables variables;       // every variable that it read or wrote
  std::vector<int> written;  // indices into `variables`
  std::int64_t outputs = 0;
  std::vector<std::function<bool()>> assumptions{};  // the trace is valid while all of these hold
};

/// How much of a padded batch is real.
struct BatchRows {
  Tensor here, everywhere;    // int32 scalars: the real rows on this replica, and on all of them
  std::int64_t capacity = 0;  // rows per replica, padding included
  Ints exact{};               // each replica's real rows, in a step that is compiled for just those
};

/// Thrown through a step that needs `BatchRows::exact`, to whoever traces it. It is no error.
struct NeedsExactRows : std::exception {};

/// Records this thread's operations while it lives. One made during another is a loop body inside it.
class Trace {
 public:
  /// `replicas` matters only for an outermost trace. Unless it `inlines_numbers`, C++ numbers become
  /// parameters, so that one compiled program serves all values.
  explicit Trace(int replicas = 1, bool inlines_numbers = true);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  static Trace* current();

  ir::Graph& graph() const { return *graph_; }
  std::uint64_t id() const { return id_; }
  int replicas() const { return replicas_; }

  Tensors add_arguments(const ir::Types& types);
  Tensor wrap(ir::Value value) const;
  Tensors wrap(const ir::Values& values) const;
  /// The tensor's value here. One from outside is captured.
  ir::Value value_of(const Tensor& tensor);
  ir::Values values_of(const Tensors& tensors);

  Tensor read(const Variable& variable);
  void write(const Variable& variable, const Tensor& value);
  /// A variable that exists only within this trace.
  Variable add_local(ir::Value initial);
  /// Gives the variable these values as its history, and returns the one that it had.
  ir::Values exchange(const Variable& variable, ir::Values values) {
    return std::exchange(use(variable).history, std::move(values));
  }
  /// Every value that the variable has had so far.
  ir::Values history(const Variable& variable) { return use(variable).history; }

  /// Numbers the places that draw random numbers, across nested traces.
  std::uint32_t next_random_site();
  /// Numbers the places in `draw` by `seed` and by how many `owner` has had, so that two owners with one seed
  /// draw the same numbers.
  Tensor draw_with_seed(const void* owner, std::int64_t seed, const std::function<Tensor()>& draw);

  /// Notes that the trace has frozen a setting. Whatever changes it must call `settings_changed`.
  void assume(std::function<bool()> still_holds) {
    outermost().assumptions_.push_back(std::move(still_holds));
  }

  Traced finish(const Tensors& outputs);

  std::optional<BatchRows> rows;
  std::shared_ptr<RowTracker> row_tracker;
  ir::SpelledAttentions attentions;
  bool infers_shapes = false;  // it will never run, and its unknown sizes are stand-ins

 private:
  friend class AsOneReplica;
  struct VariableUse {
    Variable variable;
    ir::Values history;  // its parameter, then each assigned value
    bool is_local = false;
  };
  VariableUse& use(const Variable& variable);
  Trace& outermost() { return outer_ == nullptr ? *this : outer_->outermost(); }
  bool encloses(std::uint64_t trace) const;

  Trace* outer_;
  std::uint64_t id_;
  int replicas_;
  bool inlines_numbers_;
  std::shared_ptr<ir::Graph> graph_ = std::make_shared<ir::Graph>();
  ir::Values arguments_, capture_parameters_;
  Tensors captures_, inlined_;  // kept alive, since their addresses are keys
  std::map<const detail::TensorState*, ir::Value> outside_values_;
  std::vector<VariableUse> variables_;
  std::map<const detail::VariableState*, std::size_t> variable_indices_;
  std::vector<std::function<bool()>> assumptions_;
  std::uint32_t random_sites_ = 0;
  std::map<const void*, std::uint32_t> seeded_sites_;  // the next one of each owner
  bool drew_random_ = false;
};

/// While it lives, operations run at once on the host, even in the middle of a trace.
class OnHost {
 public:
  OnHost();
  OnHost(const OnHost&) = delete;
  OnHost& operator=(const OnHost&) = delete;
  ~OnHost();

 private:
  Trace* suspended_;
  DeviceScope host_{Device()};
};

/// While it lives, operations see one replica and no padding. It is for values that all replicas hold whole.
class AsOneReplica {
 public:
  explicit AsOneReplica(Trace& trace)
      : trace_(trace), replicas_(std::exchange(trace.replicas_, 1)), rows_(std::exchange(trace.rows, {})) {}
  AsOneReplica(const AsOneReplica&) = delete;
  AsOneReplica& operator=(const AsOneReplica&) = delete;
  ~AsOneReplica() {
    trace_.replicas_ = replicas_;
    trace_.rows = std::move(rows_);
  }

 private:
  Trace& trace_;
  int replicas_;
  std::optional<BatchRows> rows_;
};

/// While it lives, recorded nodes carry this name below the enclosing ones.
class NameScope {
 public:
  explicit NameScope(const std::string& name);
  NameScope(const NameScope&) = delete;
  NameScope& operator=(const NameScope&) = delete;
  ~NameScope();

 private:
  Trace* trace_ = Trace::current();
  std::string outer_;
};

/// Runs `body` inside the current trace or, if there is none, as one small program of its own.
Tensors staged(const std::function<Tensors(Trace&)>& body);

/// Applies a graph builder to tensors: the one path that every operation takes.
template <class Build, class... Operands>
Tensor lift(const Build& build, const Operands&... operands) {
  return staged([&](Trace& trace) {
    // Braces fix the order of the captures, and with it the program's text.
    return Tensors{trace.wrap(std::apply(build, std::tuple{trace.value_of(operands)...}))};
  })[0];
}

}  // namespace octavo
