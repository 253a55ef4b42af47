#include "distribute/feed.h"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <utility>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/notice.h"
#include "base/numbers.h"
#include "comm/processes.h"
#include "data/array_batches.h"
#include "distribute/target.h"
#include "octavo/ops.h"
#include "tensor/host.h"
#include "tensor/random_state.h"

namespace octavo::detail {
namespace {

using Rows = std::vector<std::int32_t>;

/// Consecutive rows need no copy.
Tensor take_rows(const Tensor& tensor, const Rows& rows) {
  const bool consecutive =
      std::ranges::adjacent_find(rows, [](auto a, auto b) { return b != a + 1; }) == rows.end();
  return consecutive ? host_rows(tensor, rows[0], std::ssize(rows)) : host_take(tensor, rows);
}

/// Takes (row numbers, arrays...) and gives rows of these types. It is apart from the step so that the step
/// does not depend on the data's size. The arrays have flat rows, which a TPU stores without much padding.
FunctionState& gather_function(const ir::Types& types) {
  static auto* const family = new FunctionState(nullptr, "gather_batches");
  std::string key;
  for (const ir::Type& type : types) key += octavo::to_string(subvector(type.shape, 1));
  return family->derived(key, [&] {
    return [types](const Tensors& arguments) {
      Tensors batches;
      for (std::size_t i = 0; i < types.size(); ++i) {
        const Shape shape = joined(arguments[0].shape(), subvector(types[i].shape, 1));
        batches.push_back(reshape(take(arguments[i + 1], arguments[0]), shape));
      }
      return batches;
    };
  });
}

Tensor with_flat_rows(const Tensor& array) {
  return array.rank() > 2 ? host_reshape(array, {array.dim(0), array.size() / array.dim(0)}) : array;
}

}  // namespace

std::int64_t resident_bytes(const Tensors& arrays, std::int64_t device_bytes) {
  std::int64_t bytes = 0;
  for (const Tensor& array : arrays) bytes += type_of(array).bytes();
  return bytes <= device_bytes / 8 ? bytes : 0;  // training and validation data together leave three quarters
}

Batches batches_from_function(const std::function<Dataset(const InputContext&)>& make,
                              const Replicas& replicas) {
  Batches batches{{}, Batches::Of::replica};
  const std::uint64_t seed = next_dataset_random().bits();
  for (int replica = replicas.first(); batches.datasets.size() < replicas.size(); ++replica) {
    const RandomScope own_seeds(HostRandom(seed, replica).bits());  // whichever process it is in
    batches.datasets.push_back(make({replica, replicas.total()}));
  }
  return batches;
}

Feed::Feed(Replicas replicas, Batches batches, bool read_again)
    : replicas_(std::move(replicas)),
      batches_(std::move(batches)),
      read_again_(read_again),
      counts_apart_(replicas_.processes > 1 && batches_.of != Batches::Of::all) {
  Ints counts;
  for (const Dataset& dataset : batches_.datasets) counts.push_back(dataset.cardinality());
  if (counts_apart_) counts = processes::all_gather(counts);
  cardinality_ =
      std::ranges::count(counts, Dataset::unknown) > 0 ? Dataset::unknown : std::ranges::max(counts);
  if (std::ranges::count(counts, Dataset::infinite) > 0) cardinality_ = Dataset::infinite;
}

Feed::Position Feed::position() const {
  Position position{passes_, {}, batches_in_pass()};
  for (const Dataset& dataset : batches_.datasets)
    position.next_passes.push_back(dataset.stage().passes ? static_cast<std::int64_t>(*dataset.stage().passes)
                                                          : 0);
  return position;
}

void Feed::seek(const Position& position) {
  restart();
  passes_ = position.passes;
  batches_read_ = position.batches;
  for (std::size_t i = 0; i < batches_.datasets.size(); ++i) {
    const DatasetStage& stage = batches_.datasets[i].stage();
    const std::int64_t found = streams_.emplace_back(stage.open(passes_.at(i)))->skip(position.batches);
    if (found < position.batches && batches_.of == Batches::Of::all)
      refuse("it is from a run with another data set: it is after batch {}, and there are only {}",
             position.batches, found);
    if (stage.passes) *stage.passes = position.next_passes.at(i);
  }
}

void Feed::replace(Batches batches) {
  has_next();  // a pass has no number before it is opened
  const Position here = position();
  restart();
  batches_ = std::move(batches);
  padding_ = {};
  resident_sources_.clear();
  resident_.clear();
  seek(here);
}

void Feed::restart() {
  upcoming_.reset();
  streams_.clear();
  passes_.clear();
  batches_read_ = 0;
}

Feed::Part Feed::whole(const Element& element) {
  if (element.packed) return whole(detail::element_of(element.materialize()));
  if (!element.rows.empty() && element.batch_size == 0)
    refuse("the dataset gives single rows; call batch() on it");
  for (const Tensor& tensor : *element.tensors) require_numbers(type_of(tensor));
  Part part{element.tensors, element.rows, 0, !element.rows.empty()};
  if (element.rows.empty()) {
    part.rows.resize(
        concerning("a batch of the dataset", [&] { return common_row_count(*element.tensors); }));
    std::iota(part.rows.begin(), part.rows.end(), 0);
  }
  if (part.rows.empty()) refuse("a batch has no rows");
  part.real = std::ssize(part.rows);
  return part;
}

std::int64_t Feed::capacity_for(const Part& part, std::int64_t rows) {
  constexpr std::size_t many_shapes = 32;
  ir::Types row = types_of(*part.source);
  for (ir::Type& type : row) type.shape[0] = 0;
  const auto found = std::ranges::find(capacities_, row, &decltype(capacities_)::value_type::first);
  if (found != capacities_.end()) return found->second = std::max(found->second, rows);
  if (capacities_.size() == many_shapes) {
    notice(
        fmt::format("the batches have over {} shapes, and each compiles the step again; pad them to a few, "
                    "as bucket_by_sequence_length does",
                    many_shapes));
  }
  return capacities_.emplace_back(std::move(row), rows).second;
}

/// `rows` becomes the size of the largest batch, padding included.
Feed::Parts Feed::read_datasets(std::int64_t& rows) {
  while (streams_.size() < batches_.datasets.size()) {
    const DatasetStage& stage = batches_.datasets[streams_.size()].stage();
    passes_.push_back(static_cast<std::int64_t>(stage.next_pass()));
    streams_.push_back(stage.open(passes_.back()));
  }
  Parts parts(replicas_.size());
  const auto start = std::chrono::steady_clock::now();
  for (std::size_t i = 0; i < streams_.size(); ++i) {
    const std::optional<Element> element = streams_[i]->next();
    if (!element) continue;
    parts[i] = whole(*element);
    padding_ = {parts[i].source, {parts[i].rows[0]}, 0, parts[i].lasting};
    rows = std::max({rows, element->batch_size, parts[i].real});
  }
  seconds_reading_ += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return parts;
}

/// The most rows per replica that any process wants: 0 once all have ended.
std::int64_t Feed::agreed_capacity(std::int64_t wanted) {
  wanted = std::ranges::max(processes::all_gather({wanted}));
  if (wanted == 0) return 0;
  if (!padding_.source && batches_.sample_row) padding_ = {element_of(batches_.sample_row()).tensors, {0}};
  if (!padding_.source)
    refuse("the datasets of process {} have no batches, but another's have", replicas_.process);
  std::string row;
  for (const Tensor& tensor : *padding_.source)
    row += to_string(tensor.dtype()) + to_string(subvector(tensor.shape(), 1));
  const Ints kinds = processes::all_gather({checksum_of(row.data(), std::ssize(row))});
  if (std::ranges::count(kinds, kinds[0]) < std::ssize(kinds))
    refuse("the processes' datasets give rows of different shapes or dtypes");
  return wanted;
}

std::optional<Feed::Parts> Feed::read() {
  using Of = Batches::Of;
  std::int64_t rows = 0;
  Parts parts = read_datasets(rows);
  const std::int64_t here = std::ssize(parts);
  const std::int64_t sharing = batches_.of == Of::all       ? replicas_.total()
                               : batches_.of == Of::process ? here
                                                            : 1;
  const std::int64_t wanted =
      counts_apart_ ? agreed_capacity(divide_up(rows, sharing)) : divide_up(rows, sharing);
  if (wanted == 0) return std::nullopt;
  ++batches_read_;
  capacity_ = capacity_for(padding_, wanted);

  upcoming_rows_.clear();
  if (batches_.of == Of::replica) {
    for (const Part& part : parts) upcoming_rows_.push_back(part.real);
  } else {
    const Part batch = std::move(parts[0]);
    for (std::int64_t r = 0; r < sharing; ++r)
      upcoming_rows_.push_back(std::clamp<std::int64_t>(batch.real - r * capacity_, 0, capacity_));
    for (std::int64_t r = 0; r < here; ++r) {
      const std::int64_t place = r + (batches_.of == Of::all ? replicas_.first() : 0),
                         count = upcoming_rows_[place];
      parts[r] = count == 0 ? Part{}
                            : Part{batch.source, subvector(batch.rows, place * capacity_, count), count,
                                   batch.lasting};
    }
  }
  if (counts_apart_) upcoming_rows_ = processes::all_gather(upcoming_rows_);
  for (Part& part : parts) {
    if (part.real == 0) part = padding_;
  }
  return parts;
}

bool Feed::has_next() {
  if (!upcoming_) upcoming_ = read();
  return upcoming_.has_value();
}

ir::Types Feed::next_types() {
  if (!has_next()) refuse("the dataset has no more batches");
  const auto types_for = [&](const Part& part) {
    ir::Types types = types_of(*part.source);
    for (ir::Type& type : types) type.shape[0] = capacity_;
    return types;
  };
  ir::Types types = types_for(upcoming_->front());
  for (const Part& part : *upcoming_) {
    if (batches_.of == Batches::Of::replica && types_for(part) != types)
      refuse("the replicas' datasets give rows of different shapes or dtypes");
  }
  return types;
}

bool Feed::make_resident(const std::vector<Parts>& batches) {
  if (!read_again_ || is_host(replicas_[0])) return false;
  std::vector<std::shared_ptr<const Tensors>> sources;
  for (std::size_t r = 0; r < replicas_.size(); ++r) {
    const auto& source = sources.emplace_back(batches[0][r].source);
    const auto is_from_source = [&](const Parts& parts) {
      return parts[r].lasting && parts[r].source == source;
    };
    if (!std::ranges::all_of(batches, is_from_source) || types_of(*source) != types_of(*sources[0]))
      return false;
  }
  if (!resident_sources_.empty()) return sources == resident_sources_;
  if (resident_bytes(*sources[0], local_target(replicas_).memory_bytes) == 0) return false;
  for (std::size_t r = 0; r < replicas_.size(); ++r) {
    Tensors& uploaded = resident_.emplace_back();
    for (const Tensor& array : *sources[r]) uploaded.push_back(with_flat_rows(array).to(replicas_[r]));
  }
  resident_sources_ = sources;
  return true;
}

Feed::Stack Feed::assemble(std::int64_t steps, const Shape& leading) {
  const ir::Types types = next_types();
  const std::int64_t capacity = capacity_;
  Stack stack{std::vector<PerReplica>(types.size()), {}};
  std::vector<Parts> batches;
  do {
    batches.push_back(*std::exchange(upcoming_, std::nullopt));
    stack.replica_rows.push_back(upcoming_rows_);
    rows_given_ += std::reduce(upcoming_rows_.begin(), upcoming_rows_.end());
  } while (std::ssize(batches) < steps && has_next() && next_types() == types);

  const Shape grid = joined(leading, Shape{capacity});
  const bool resident = make_resident(batches);
  Tensors gather_arguments;
  for (std::size_t r = 0; r < replicas_.size(); ++r) {
    // Neighbouring batches from one source are gathered together. Padding repeats a real row, so it is as
    // finite as the data.
    std::vector<std::pair<const Tensors*, Rows>> runs;
    for (std::int64_t slot = 0; slot < element_count(leading); ++slot) {
      const Part& part = batches[std::min(slot, std::ssize(batches) - 1)][r];
      if (runs.empty() || runs.back().first != part.source.get())
        runs.emplace_back(part.source.get(), Rows());
      Rows& rows = runs.back().second;
      rows.insert(rows.end(), part.rows.begin(), part.rows.end());
      rows.resize(round_up(std::ssize(rows), capacity), part.rows[0]);
    }
    if (resident) {
      gather_arguments =
          joined(std::move(gather_arguments), Tensors{Tensor(runs[0].second, grid)}, resident_[r]);
      continue;
    }
    for (std::size_t i = 0; i < types.size(); ++i) {
      Tensors pieces;
      for (const auto& [source, rows] : runs) pieces.push_back(take_rows((*source)[i], rows));
      const Tensor stacked =
          host_reshape(host_concatenate(pieces), joined(grid, subvector(types[i].shape, 1)));
      stack.values[i].values.push_back(stacked.to(replicas_[r]));
    }
  }
  if (resident) {
    const Tensors gathered = gather_function(types).run(replicas_, gather_arguments);
    for (std::size_t i = 0; i < gathered.size(); ++i)
      stack.values[i % types.size()].values.push_back(gathered[i]);
  }
  return stack;
}

Batch Feed::next() {
  Stack stack = assemble(1, {});
  const std::vector<std::int64_t>& counts = stack.replica_rows[0];
  return {std::move(stack.values), std::reduce(counts.begin(), counts.end()), counts};
}

Feed::Stack Feed::next_stack(std::int64_t steps, std::int64_t slots) { return assemble(steps, {slots}); }

}  // namespace octavo::detail
