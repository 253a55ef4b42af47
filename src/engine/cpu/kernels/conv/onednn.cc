#include "engine/cpu/kernels/conv/onednn.h"

#include <omp.h>
#include <unistd.h>

#include <dnnl.hpp>
#include <mutex>
#include <thread>

#include "engine/cpu/parallel.h"

namespace octavo::cpu::conv {
namespace {

using Dims = dnnl::memory::dims;
using Layout = dnnl::memory::desc;
constexpr auto f32 = dnnl::memory::data_type::f32;

const dnnl::engine& host() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

/// After a convolution, OpenMP's threads would spin for milliseconds on the cores that the next kernels need.
void keep_openmp_from_spinning() {
#ifdef KMP_VERSION_MAJOR
  kmp_set_blocktime(0);
#else
  // libgomp has no call for that, but it hardly spins while it has more threads than there are cores.
  static std::once_flag once;
  std::call_once(once, [] {
    std::thread([] {
#pragma omp parallel num_threads(omp_get_num_procs() + 1)
      while (true) pause();
    }).detach();
  });
#endif
}

/// oneDNN plans for, and runs on, as many threads as OpenMP offers the calling thread.
class ThreadsOffered {
 public:
  explicit ThreadsOffered(int threads) : saved_(omp_get_max_threads()) {
    if (threads > 1) keep_openmp_from_spinning();
    omp_set_num_threads(threads);
  }
  ThreadsOffered(const ThreadsOffered&) = delete;
  ThreadsOffered& operator=(const ThreadsOffered&) = delete;
  ~ThreadsOffered() { omp_set_num_threads(saved_); }

 private:
  int saved_;
};

dnnl::primitive_attr with_our_scratch() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

/// A geometry in oneDNN's terms. An absent depth is left out, which admits more of its kernels.
struct Problem {
  explicit Problem(const Geometry& g) {
    const bool flat = g.is_flat();
    Dims image_dims{g.batch, g.channels}, output_dims{g.batch, g.filters};
    Dims kernel_dims{g.filters / g.groups, g.channels / g.groups}, kernel_steps{1, g.filters};
    std::int64_t tap_step = g.taps() * g.filters * g.channels / g.groups;
    for (const WindowAxis* axis : {&g.depth, &g.height, &g.width}) {
      if (flat && axis == &g.depth) continue;
      image_dims.push_back(axis->input);
      output_dims.push_back(axis->output);
      kernel_dims.push_back(axis->taps);
      kernel_steps.push_back(tap_step /= axis->taps);
      strides.push_back(axis->stride);
      gaps.push_back(axis->dilation - 1);
      low.push_back(axis->low);
      high.push_back(axis->high);
    }
    if (g.groups > 1) {
      kernel_dims.insert(kernel_dims.begin(), g.groups);
      kernel_steps.insert(kernel_steps.begin(), g.filters / g.groups);
    }
    const auto channels_last = flat ? dnnl::memory::format_tag::nhwc : dnnl::memory::format_tag::ndhwc;
    image = {image_dims, f32, channels_last};
    output = {output_dims, f32, channels_last};
    kernel = {kernel_dims, f32, kernel_steps};
    any_kernel = {kernel_dims, f32, dnnl::memory::format_tag::any};
  }

  /// `prefix` holds the operands; `hint` is the forward pass, which backward passes want.
  template <class Primitive, class... Prefix, class... Hint>
  typename Primitive::primitive_desc describe(const std::tuple<Prefix...>& prefix,
                                              const Hint&... hint) const {
    return std::apply(
        [&](const auto&... first) -> typename Primitive::primitive_desc {
#if DNNL_VERSION_MAJOR >= 3
          return {host(), first..., strides, gaps, low, high, hint..., with_our_scratch()};
#else
          return {typename Primitive::desc(first..., strides, gaps, low, high), with_our_scratch(), host(),
                  hint...};
#endif
        },
        prefix);
  }

  dnnl::convolution_forward::primitive_desc forward() const {
    return describe<dnnl::convolution_forward>(
        std::tuple(dnnl::prop_kind::forward_training, direct, image, any_kernel, output));
  }

  static constexpr auto direct = dnnl::algorithm::convolution_direct;
  Layout image, output, kernel, any_kernel;
  Dims strides, gaps, low, high;
};

/// Where an operand lies during a call.
struct Place {
  enum class Kind { input, output, scratch } kind;
  std::int64_t index;  // for scratch, in bytes

  std::byte* in(const Call& call) const {
    return kind == Kind::scratch ? call.scratch + index
                                 : (kind == Kind::input ? call.inputs : call.outputs)[index];
  }
};
constexpr Place first_input{Place::Kind::input, 0}, second_input{Place::Kind::input, 1},
    result{Place::Kind::output, 0};

/// Primitives that run one after the other, with the scratch memory they need.
class Sequence {
 public:
  struct Operand {
    int role;
    Layout layout;
    Place place;
  };

  Place reserve(const Layout& layout) {
    const Place place{Place::Kind::scratch, scratch_bytes_};
    scratch_bytes_ += round_up(static_cast<std::int64_t>(layout.get_size()), 64);
    return place;
  }

  template <class Primitive>
  void add(const typename Primitive::primitive_desc& description, std::vector<Operand> operands) {
    const Layout scratch = description.scratchpad_desc();
    if (scratch.get_size() > 0) operands.push_back({DNNL_ARG_SCRATCHPAD, scratch, reserve(scratch)});
    Stage& stage = stages_.emplace_back(Stage{Primitive(description), {}, {}});
    for (const Operand& operand : operands) {
      const dnnl::memory memory(operand.layout, host(), DNNL_MEMORY_NONE);
      stage.arguments.push_back({operand.role, memory.get()});
      stage.memories.emplace_back(memory, operand.place);
    }
  }

  void reorder(const Layout& from, Place source, const Layout& to, Place target) {
    add<dnnl::reorder>({host(), from, host(), to, with_our_scratch()},
                       {{DNNL_ARG_FROM, from, source}, {DNNL_ARG_TO, to, target}});
  }

  /// Copies the kernel, which is the second input, into the layout that a primitive chose.
  Operand packed_kernel(const Layout& plain, const Layout& packed) {
    const Place place = reserve(packed);
    reorder(plain, second_input, packed, place);
    return {DNNL_ARG_WEIGHTS, packed, place};
  }

  Kernel kernel() const {
    const auto run = [stages = stages_, threads = threads_, stream = dnnl::stream(host())](const Call& call) {
      const ThreadsOffered offered(threads);
      const SharedWork shared;
      for (const Stage& stage : stages) {
        for (const auto& [memory, place] : stage.memories) memory.set_data_handle(place.in(call));
        dnnl::error::wrap_c_api(
            dnnl_primitive_execute(stage.primitive.get(), stream.get(),
                                   static_cast<int>(stage.arguments.size()), stage.arguments.data()),
            "oneDNN could not run a convolution");
      }
    };
    return {.run = run, .scratch_bytes = scratch_bytes_};
  }

 private:
  struct Stage {
    dnnl::primitive primitive;
    std::vector<dnnl_exec_arg_t> arguments;
    std::vector<std::pair<dnnl::memory, Place>> memories;
  };

  int threads_ = thread_count();
  ThreadsOffered offered_{threads_};
  std::vector<Stage> stages_;
  std::int64_t scratch_bytes_ = 0;
};

}  // namespace

Kernel onednn_conv(const Geometry& geometry) {
  Sequence sequence;
  const Problem p(geometry);
  const auto description = p.forward();
  sequence.add<dnnl::convolution_forward>(description,
                                          {{DNNL_ARG_SRC, p.image, first_input},
                                           sequence.packed_kernel(p.kernel, description.weights_desc()),
                                           {DNNL_ARG_DST, p.output, result}});
  return sequence.kernel();
}

Kernel onednn_input_gradient(const Geometry& geometry) {
  Sequence sequence;
  const Problem p(geometry);
  const auto description = p.describe<dnnl::convolution_backward_data>(
      std::tuple(Problem::direct, p.image, p.any_kernel, p.output), p.forward());
  sequence.add<dnnl::convolution_backward_data>(description,
                                                {{DNNL_ARG_DIFF_DST, p.output, first_input},
                                                 sequence.packed_kernel(p.kernel, description.weights_desc()),
                                                 {DNNL_ARG_DIFF_SRC, p.image, result}});
  return sequence.kernel();
}

Kernel onednn_kernel_gradient(const Geometry& geometry) {
  Sequence sequence;
  const Problem p(geometry);
  const auto description = p.describe<dnnl::convolution_backward_weights>(
      std::tuple(Problem::direct, p.image, p.any_kernel, p.output), p.forward());
  const Layout packed = description.diff_weights_desc();
  const Place place = sequence.reserve(packed);
  sequence.add<dnnl::convolution_backward_weights>(description, {{DNNL_ARG_SRC, p.image, first_input},
                                                                 {DNNL_ARG_DIFF_DST, p.output, second_input},
                                                                 {DNNL_ARG_DIFF_WEIGHTS, packed, place}});
  sequence.reorder(packed, place, p.kernel, result);
  return sequence.kernel();
}

}  // namespace octavo::cpu::conv
