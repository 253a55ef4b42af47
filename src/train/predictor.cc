#include "train/predictor.h"

#include <algorithm>
#include <bit>

#include "base/vectors.h"
#include "nn/padded_steps.h"
#include "nn/stateful.h"
#include "tensor/host.h"

namespace octavo {
namespace {

/// 8, 12, 16, 24, 32, 48 and so on.
std::int64_t next_round_size(std::int64_t size) {
  constexpr std::int64_t least = 8;
  if (size <= least) return least;
  const auto power = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(size)));
  return size <= power / 4 * 3 ? power / 4 * 3 : power;
}

/// Cuts axis 1, or fills it up with zeros.
Tensor with_step_count(const Tensor& sequences, std::int64_t steps) {
  const Tensor host = sequences.to(Device());
  Shape shape = host.shape();
  const std::int64_t step_bytes = ir::Type{host.dtype(), subvector(shape, 2)}.bytes();
  const std::int64_t before = std::exchange(shape[1], steps) * step_bytes, after = steps * step_bytes;
  return make_host_tensor(host.dtype(), shape, [&](std::byte* to) {
    const auto* from = static_cast<const std::byte*>(host.data());
    for (std::int64_t row = 0; row < shape[0]; ++row, from += before, to += after)
      std::fill(std::copy_n(from, std::min(before, after), to), to + after, std::byte{0});
  });
}

}  // namespace

std::optional<std::int64_t> FewSizes::rounded(std::int64_t size) {
  constexpr std::size_t most_exact = 4;
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(exact_, size) > 0) return std::nullopt;
  if (exact_.size() == most_exact) return next_round_size(size);
  exact_.push_back(size);
  return std::nullopt;
}

Predictor::Predictor(const Network& network, detail::FunctionState& step)
    : network_(network),
      step_(step),
      is_stateful_(
          std::ranges::any_of(network.layers, [](const Layer& layer) { return is_stateful(layer); })),
      lengths_(is_stateful_ ? std::nullopt : follow_step_lengths(network)),
      sequence_sizes_(lengths_ ? lengths_->all.size() : 0) {
  step.most_traces = 128;  // the round lengths up to 4,096, with each batch size up to 32
}

std::int64_t Predictor::batch_size_for(std::int64_t rows, std::int64_t wanted) {
  // Otherwise the batches have `wanted` rows, or a power of two; see array_batches.
  const bool fills_one_batch =
      rows <= wanted && wanted < static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(rows)));
  return fills_one_batch && !is_stateful_ ? batch_sizes_.rounded(wanted).value_or(wanted) : wanted;
}

bool Predictor::keeps_length_of(const Tensor& x) {
  return !lengths_ || x.rank() < 2 || !sequence_sizes_[0].rounded(x.dim(1));
}

std::optional<std::size_t> Predictor::place_of(const detail::LayerCall& source, const Batch& batch) const {
  for (std::size_t i = 0; i < network_.inputs.size(); ++i) {
    if (&network_.inputs[i].call() == &source)
      return i < batch.values.size() ? std::optional(i) : std::nullopt;
  }
  const SharedCalls& on_host = network_.host_calls;
  const auto is_of_layer = [&](const auto& call) {
    return &call->layer.definition() == &source.layer.definition();
  };
  if (std::ranges::count_if(on_host, is_of_layer) != 1) return std::nullopt;
  return batch.values.size() - (on_host.end() - std::ranges::find_if(on_host, is_of_layer));
}

Ints Predictor::pad_sequences(Batch& batch) {
  Ints real;
  std::map<std::size_t, std::int64_t> rounded;  // by the place in the batch
  for (const StepLengths::Length& length : lengths_->all) {
    if (length.source == nullptr) {
      // The step itself refuses a sequence that is too short.
      if (real[length.before] < length.window) return {};
      real.push_back((real[length.before] - length.window) / length.stride + 1);
      continue;
    }
    const std::optional<std::size_t> place = place_of(*length.source, batch);
    if (!place) return {};
    const Tensor& sequences = batch.values[*place].values[0];
    if (sequences.rank() < 2 || sequences.dim(1) == 0) return {};
    if (const auto steps = sequence_sizes_[real.size()].rounded(sequences.dim(1))) rounded[*place] = *steps;
    real.push_back(sequences.dim(1));
  }
  for (const auto& [place, steps] : rounded) {
    for (Tensor& sequences : batch.values[place].values) sequences = with_step_count(sequences, steps);
  }
  return rounded.empty() ? Ints() : real;
}

/// It takes the real lengths after the batch.
detail::FunctionState& Predictor::padded_step() {
  return step_.derived("padded", [this] {
    return [this](Tensors arguments) {
      const PaddedSteps padded(*lengths_, arguments.back());
      arguments.pop_back();
      return step_.body(arguments);
    };
  });
}

Predictor::Launch Predictor::launch(const Replicas& replicas, Batch batch) {
  Launch launch{std::move(batch)};
  if (lengths_) launch.lengths = pad_sequences(launch.batch);
  if (launch.lengths.empty()) {
    launch.outputs = run_on_batch(step_, replicas, launch.batch);
  } else {
    const Tensor real(std::vector<std::int32_t>(launch.lengths.begin(), launch.lengths.end()),
                      {std::ssize(launch.lengths)});
    launch.outputs = run_on_batch(padded_step(), replicas, launch.batch, {detail::StepArgument(real)});
  }
  return launch;
}

Tensors Predictor::outputs_of(const Launch& launch) const {
  Tensors outputs;
  for (const PerReplica& parts : launch.outputs) {
    const int length = launch.lengths.empty() ? none : lengths_->of_outputs[outputs.size()];
    const Tensor rows = network_.strategy.gather(parts, launch.batch);
    outputs.push_back(length == none ? rows : with_step_count(rows, launch.lengths[length]));
  }
  return outputs;
}

}  // namespace octavo
