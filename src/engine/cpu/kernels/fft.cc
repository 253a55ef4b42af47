// Fourier transforms: Stockham's passes for a length whose factors are 2, 3 and 5, and Bluestein's
// convolution for any other. Several rows are interleaved and transformed together, so that the inner loops
// vectorize.

#include <array>
#include <cmath>
#include <memory>
#include <numbers>

#include "engine/cpu/kernel.h"
#include "engine/cpu/parallel.h"

namespace octavo::cpu {
namespace {

/// The product of std::complex looks for NaNs, which keeps a loop from vectorizing.
struct Complex {
  float re = 0, im = 0;

  Complex operator+(Complex z) const { return {re + z.re, im + z.im}; }
  Complex operator-(Complex z) const { return {re - z.re, im - z.im}; }
  Complex operator*(Complex z) const { return {re * z.re - im * z.im, re * z.im + im * z.re}; }
  Complex operator*(float scale) const { return {re * scale, im * scale}; }
  Complex times_minus_i() const { return {im, -re}; }
};

/// exp(-2 pi i k / n).
Complex root_of_unity(std::int64_t k, std::int64_t n) {
  const double angle = -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n);
  return {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
}

/// Complex numbers whose parts lie apart.
struct Planes {
  float *re, *im;

  Complex operator[](std::int64_t i) const { return {re[i], im[i]}; }
  void set(std::int64_t i, Complex z) const {
    re[i] = z.re;
    im[i] = z.im;
  }
  Planes exchanged() const { return {im, re}; }
};

/// A transform of `radix` points, given that many roots of unity.
template <std::size_t radix>
std::array<Complex, radix> butterfly(const std::array<Complex, radix>& x,
                                     const std::array<Complex, radix>& roots) {
  if constexpr (radix == 2) {
    return {x[0] + x[1], x[0] - x[1]};
  } else if constexpr (radix == 4) {
    const Complex even = x[0] + x[2], odd = x[1] + x[3], near = x[0] - x[2],
                  far = (x[1] - x[3]).times_minus_i();
    return {even + odd, near + far, even - odd, near - far};
  } else {  // mirrored points share their cosines and sines
    std::array<Complex, radix> y{x[0]};
    for (std::size_t k = 1; k <= radix / 2; ++k) {
      Complex cosines = x[0], sines;
      for (std::size_t j = 1; j <= radix / 2; ++j) {
        cosines = cosines + (x[j] + x[radix - j]) * roots[j * k % radix].re;
        sines = sines + (x[j] - x[radix - j]).times_minus_i() * roots[j * k % radix].im;
      }
      y[0] = y[0] + x[k] + x[radix - k];
      y[k] = cosines - sines;
      y[radix - k] = cosines + sines;
    }
    return y;
  }
}

bool has_only_small_factors(std::int64_t length) {
  for (const std::int64_t factor : {2, 3, 5}) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

class Stockham {
 public:
  explicit Stockham(std::int64_t length) {
    for (std::int64_t k = 0; k < length; ++k) roots_.push_back(root_of_unity(k, length));
  }

  std::int64_t length() const { return std::ssize(roots_); }

  /// Transforms `rows` interleaved rows in `data`, which may change places with `spare`.
  void transform(Planes& data, Planes& spare, std::int64_t rows) const {
    for (std::int64_t rest = length(); rest > 1; std::swap(data, spare)) {
      rest = rest % 4 == 0   ? pass<4>(data, spare, rest, rows)
             : rest % 2 == 0 ? pass<2>(data, spare, rest, rows)
             : rest % 3 == 0 ? pass<3>(data, spare, rest, rows)
                             : pass<5>(data, spare, rest, rows);
    }
  }

 private:
  /// Splits each transform of `points` into `radix` interleaved ones, and gives their length.
  template <int radix>
  std::int64_t pass(Planes from, Planes to, std::int64_t points, std::int64_t rows) const {
    const std::int64_t rest = points / radix, done = length() / points, stride = done * rows;
    std::array<Complex, radix> roots, twiddles, x;
    for (int k = 0; k < radix; ++k) roots[k] = roots_[k * rest * done];
    for (std::int64_t p = 0; p < rest; ++p) {
      for (int k = 0; k < radix; ++k) twiddles[k] = roots_[k * p * done];
#ifndef __clang__
#pragma GCC ivdep  // the planes are too many to check for overlap at run time
#endif
      for (std::int64_t q = 0; q < stride; ++q) {
        for (int k = 0; k < radix; ++k) x[k] = from[(p + k * rest) * stride + q];
        const std::array<Complex, radix> y = butterfly(x, roots);
        for (int k = 0; k < radix; ++k)
          to.set((p * radix + k) * stride + q, k == 0 ? y[k] : y[k] * twiddles[k]);
      }
    }
    return rest;
  }

  std::vector<Complex> roots_;
};

/// The transform of any length.
class Fft {
 public:
  explicit Fft(std::int64_t length) : length_(length), passes_(length_of_passes(length)) {
    if (passes_.length() != length) plan_convolution();
  }

  /// The points that each row needs in `data` and in `spare`.
  std::int64_t room() const { return passes_.length(); }

  void transform(Planes& data, Planes& spare, std::int64_t rows) const {
    if (chirp_.empty()) return passes_.transform(data, spare, rows);
    multiply(data, chirp_, rows);
    for (std::int64_t i = length_ * rows; i < room() * rows; ++i) data.set(i, {});
    passes_.transform(data, spare, rows);
    multiply(data, filter_, rows);
    data = data.exchanged();  // which makes the next transform the inverse
    passes_.transform(data, spare, rows);
    data = data.exchanged();
    multiply(data, chirp_, rows);
  }

 private:
  static std::int64_t length_of_passes(std::int64_t length) {
    if (has_only_small_factors(length)) return length;
    std::int64_t padded = 2 * length - 1;  // so that the convolution does not wrap around
    while (!has_only_small_factors(padded)) ++padded;
    return padded;
  }

  static void multiply(Planes data, const std::vector<Complex>& factors, std::int64_t rows) {
    for (std::int64_t k = 0; k < std::ssize(factors); ++k) {
      const Complex factor = factors[k];
      for (std::int64_t i = k * rows; i < (k + 1) * rows; ++i) data.set(i, data[i] * factor);
    }
  }

  /// Since 2jk = j^2 + k^2 - (k - j)^2, a transform is a convolution with a chirp, between two products with
  /// its conjugate.
  void plan_convolution() {
    std::vector<float> memory(4 * room());
    Planes data{&memory[0], &memory[room()]}, spare{&memory[2 * room()], &memory[3 * room()]};
    for (std::int64_t k = 0; k < length_; ++k) {
      const Complex z = chirp_.emplace_back(root_of_unity(k * k % (2 * length_), 2 * length_));
      for (const std::int64_t i : {k, (room() - k) % room()}) data.set(i, {z.re, -z.im});
    }
    passes_.transform(data, spare, 1);
    for (std::int64_t k = 0; k < room(); ++k) filter_.push_back(data[k] * (1 / static_cast<float>(room())));
  }

  std::int64_t length_;
  Stockham passes_;
  std::vector<Complex> chirp_, filter_;  // empty without a convolution
};

/// Copies a matrix of `rows` by `columns` into one of `columns` by `rows`.
void transpose_floats(const float* from, float* to, std::int64_t rows, std::int64_t columns) {
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = 0; column < columns; ++column)
      to[column * rows + row] = from[row * columns + column];
  }
}

Kernel make_fft(const ir::Node& node) {
  constexpr std::int64_t most_rows = 8, cached_points = 1 << 15;  // of one task
  const std::int64_t length = node.types[0].shape.back(), rows = node.types[0].size() / length;
  const auto fft = std::make_shared<const Fft>(length);
  const std::int64_t block =
      std::clamp<std::int64_t>(cached_points / fft->room(), 1, std::min(rows, most_rows));
  const std::int64_t tasks = divide_up(rows, block), plane = round_up(fft->room() * block, 16);
  const int threads = static_cast<int>(std::min<std::int64_t>(thread_count(), tasks));
  const auto run = [=](const Call& call) {
    parallel_for(threads, tasks, [&](std::int64_t task, int thread) {
      float* const own = reinterpret_cast<float*>(call.scratch) + 4 * plane * thread;
      Planes data{own, own + plane}, spare{own + 2 * plane, own + 3 * plane};
      const std::int64_t first = task * block * length, count = std::min(block, rows - task * block);
      transpose_floats(call.in(0) + first, data.re, count, length);
      transpose_floats(call.in(1) + first, data.im, count, length);
      fft->transform(data, spare, count);
      transpose_floats(data.re, call.out(0) + first, length, count);
      transpose_floats(data.im, call.out(1) + first, length, count);
    });
  };
  return {.run = run, .scratch_bytes = 4 * plane * threads * std::int64_t{sizeof(float)}};
}

}  // namespace

std::vector<KernelRecord> fft_kernels() { return {{&ir::fft_op, make_fft}}; }

}  // namespace octavo::cpu
