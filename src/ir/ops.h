#pragma once

// The ops that every engine has, and their attributes. Their records are under ops/, one file for each of
// the families below.

#include <limits>
#include <optional>
#include <span>

#include "ir/graph.h"

namespace octavo::ir {

// Sources, and the two markers that steer autodiff.

struct ParameterAttributes {
  DType dtype = float32;
  Shape shape{};
  OCTAVO_FIELDS(dtype, shape)
};
struct ConstantAttributes {
  DType dtype = float32;
  Shape shape{};
  double value = 0;  // of every element
  OCTAVO_FIELDS(dtype, shape, value)
};
struct IotaAttributes {
  DType dtype = int32;
  Shape shape{};
  std::int64_t axis = 0;  // each element is its own index along this
  OCTAVO_FIELDS(dtype, shape, axis)
};
extern const OpWith<ParameterAttributes> parameter_op;
extern const OpWith<ConstantAttributes> constant_op;
extern const OpWith<IotaAttributes> iota_op;
extern const PlainOp identity_op, stop_gradient_op;

/// The value of every element, if `x` is a constant.
std::optional<double> constant_value(Value x);

// Elementwise ops.

struct ConvertAttributes {
  DType dtype = float32;
  OCTAVO_FIELDS(dtype)
};
extern const PlainOp negate_op, abs_op, exp_op, expm1_op, log_op, log1p_op, sqrt_op, rsqrt_op, tanh_op,
    sigmoid_op, sin_op, cos_op, erf_op, floor_op;
extern const PlainOp add_op, subtract_op, multiply_op, divide_op, power_op, maximum_op, minimum_op,
    remainder_op;
extern const PlainOp and_op, or_op, xor_op, not_op, shift_right_op, hash_op;
extern const PlainOp equal_op, less_op, less_equal_op, select_op;
extern const OpWith<ConvertAttributes> convert_op;

// Movement.

struct BroadcastAttributes {
  Shape shape{};
  Ints axes{};  // where each axis of the operand is in the result; they rise
  OCTAVO_FIELDS(shape, axes)
};
struct ReshapeAttributes {
  Shape shape{};
  OCTAVO_FIELDS(shape)
};
struct TransposeAttributes {
  Ints permutation{};
  OCTAVO_FIELDS(permutation)
};
struct AxesAttributes {
  Ints axes{};  // they rise
  OCTAVO_FIELDS(axes)
};
struct SliceAttributes {
  Ints start{}, stop{}, step{};
  OCTAVO_FIELDS(start, stop, step)
};
/// Zeros before and after each axis, and `step - 1` of them between neighbours.
struct PadAttributes {
  Ints low{}, high{}, step{};
  OCTAVO_FIELDS(low, high, step)
};
struct ConcatenateAttributes {
  std::int64_t axis = 0;
  OCTAVO_FIELDS(axis)
};
struct ScatterAddAttributes {
  std::int64_t rows = 0;
  OCTAVO_FIELDS(rows)
};
extern const OpWith<BroadcastAttributes> broadcast_op;
extern const OpWith<ReshapeAttributes> reshape_op;
extern const OpWith<TransposeAttributes> transpose_op;
extern const OpWith<AxesAttributes> reverse_op;
extern const OpWith<SliceAttributes> slice_op;
extern const OpWith<PadAttributes> pad_op;
extern const OpWith<ConcatenateAttributes> concatenate_op;
/// (table, indices) gives the table's rows. An index out of range is clamped.
extern const PlainOp gather_op;
/// (updates, indices) gives a table of `rows` sums. An index out of range is dropped.
extern const OpWith<ScatterAddAttributes> scatter_add_op;
/// (table, indices, rows) gives the table with those rows replaced. An index out of range is dropped, and
/// any one of a repeated index's rows wins.
extern const PlainOp scatter_op;

// Reductions.

using AxesOp = OpWith<AxesAttributes>;
extern const AxesOp reduce_sum_op, reduce_max_op, reduce_min_op;
/// The first position of the largest value along the one axis. A NaN counts as largest, as in NumPy.
extern const AxesOp argmax_op;

// Running totals along the one axis: each element is combined with all those before it.

extern const AxesOp cumsum_op, cumprod_op;

// The discrete Fourier transform.

/// (real, imaginary) gives the two parts of the last axis's transform, unscaled. With the parts exchanged
/// before and after, it is the inverse transform times the length.
extern const PlainOp fft_op;

// Sorting.

/// The int32 positions that sort the last axis. Equal elements keep their order, and NaNs come last.
extern const PlainOp argsort_op;

// Activations.

extern const PlainOp relu_op, elu_op;
extern const AxesOp softmax_op, log_softmax_op;

// Matmul, of two matrices or of two equal stacks of them with one leading axis.

struct MatmulAttributes {
  bool transpose_a = false, transpose_b = false;
  OCTAVO_FIELDS(transpose_a, transpose_b)
};
extern const OpWith<MatmulAttributes> matmul_op;

// Convolution and pooling, over one to three spatial axes. Images are (batch, spatial..., channels) and
// kernels (spatial..., input channels / groups, output channels). `low` and `high` are the padding.

struct ConvAttributes {
  Ints strides{}, low{}, high{}, dilations{};
  std::int64_t groups = 1;
  OCTAVO_FIELDS(strides, low, high, dilations, groups)
  bool operator==(const ConvAttributes&) const = default;
};
struct ConvGradientAttributes {
  ConvAttributes conv{};  // of the forward op
  Shape shape{};          // of the result
  OCTAVO_FIELDS(conv, shape)
};
struct PoolAttributes {
  Ints window{}, strides{}, low{}, high{};
  OCTAVO_FIELDS(window, strides, low, high)
};
struct PoolGradientAttributes {
  PoolAttributes pool{};  // of the forward op
  Shape shape{};          // of the result
  OCTAVO_FIELDS(pool, shape)
};
extern const OpWith<ConvAttributes> conv_op;
/// (cotangent, kernel).
extern const OpWith<ConvGradientAttributes> conv_input_gradient_op;
/// (image, cotangent).
extern const OpWith<ConvGradientAttributes> conv_kernel_gradient_op;
/// Padding never wins.
extern const OpWith<PoolAttributes> max_pool_op;
/// (image, cotangent). The first maximum of each window, in row-major order, gets its gradient. An engine
/// that pools before a ReLU may give it to another of the zeros, which the ReLU's gradient drops anyway.
extern const OpWith<PoolAttributes> max_pool_gradient_op;
/// Padding does not count, so it must be narrower than the window.
extern const OpWith<PoolAttributes> average_pool_op;
/// (cotangent).
extern const OpWith<PoolGradientAttributes> average_pool_gradient_op;

/// The forward convolution that a node computes or differentiates.
struct ForwardConv {
  ConvAttributes attributes;
  Shape image, kernel, output;
};
std::optional<ForwardConv> forward_conv_of(const Node& node);

// Collectives. Their gradients are those of the sum of all replicas' objectives.

struct AllGatherAttributes {
  std::int64_t replicas = 1;  // the size of the new leading axis
  OCTAVO_FIELDS(replicas)
};
extern const PlainOp replica_id_op, all_reduce_op;
extern const OpWith<AllGatherAttributes> all_gather_op;

// Loops. build.h describes their bodies.

struct LoopAttributes {
  Body body{};
  std::int64_t constants = 0, carries = 0;  // how many operands are of each kind
  OCTAVO_FIELDS(body, constants, carries)
};
struct ScanAttributes {
  LoopAttributes loop{};
  std::int64_t length = 0;
  bool reverse = false;
  OCTAVO_FIELDS(loop, length, reverse)
};
/// (constants, carries, sequences).
extern const OpWith<ScanAttributes> scan_op;
/// (constants, carries, count).
extern const OpWith<LoopAttributes> repeat_op;
/// (constants, carries). The first carry is a boolean scalar, and the body runs for as long as it is true.
extern const OpWith<LoopAttributes> while_op;

/// Null unless the node has `Trait::loop`.
const LoopAttributes* loop_of(const Node& node);

// Layers that an engine may have kernels for. Their files describe their operands.

struct MomentsAttributes {
  std::int64_t axis = 0;      // the statistics are over all the others
  bool synchronized = false;  // and over all replicas
  OCTAVO_FIELDS(axis, synchronized)
};
struct BatchNormAttributes {
  MomentsAttributes moments{};
  double epsilon = 0;
  OCTAVO_FIELDS(moments, epsilon)
};
extern const OpWith<MomentsAttributes> moments_op;
extern const OpWith<BatchNormAttributes> batch_norm_op;

struct LayerNormAttributes {
  double epsilon = 0;
  bool centers = true;  // if not, it is RMS normalization
  OCTAVO_FIELDS(epsilon, centers)
};
extern const OpWith<LayerNormAttributes> layer_norm_op, layer_norm_gradient_op;

struct RecurrentAttributes {
  bool sequences = false;  // whether every step's output is a result
  OCTAVO_FIELDS(sequences)
};
using RecurrentOp = OpWith<RecurrentAttributes>;
extern const RecurrentOp lstm_op, lstm_gradient_op, gru_op, gru_gradient_op;

struct AttentionAttributes {
  double scale = 1;
  double masked_score = -0.7 * std::numeric_limits<float>::max();
  bool zeroes_masked = false;        // masked keys weigh nothing, even for a query that has no others
  bool differentiates_bias = false;  // only the gradient op reads this
  std::int64_t dropped_below = 0;    // with a draw, a weight is dropped if its random bits are less
  double kept_scale = 1;             // and is otherwise multiplied by this
  OCTAVO_FIELDS(scale, masked_score, zeroes_masked, differentiates_bias, dropped_below, kept_scale)
};
extern const OpWith<AttentionAttributes> attention_op, attention_gradient_op;

/// The operands of either op, of which the mask, the bias, the draw and the cotangent may be absent.
struct AttentionOperands {
  AttentionOperands(const Op& op, const Values& operands);
  Value query, key, value, mask, bias, draw, cotangent;
};

/// All of the above, which are the ops that a stored graph may name.
std::span<const Op* const> all_ops();

}  // namespace octavo::ir
