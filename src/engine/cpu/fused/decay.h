#pragma once

// e^-x, as the sigmoid and the softmax need it, is 2^n e^-r, where r = x + n ln 2. The vector loops and the
// compiled loops both take these numbers, so that they round alike.

#include <array>

namespace octavo::cpu::decay {

/// At these limits 2^n is infinite and zero.
inline constexpr float lowest = -89.0F, highest = 88.0F;
inline constexpr float log2_e = 1.44269504F, ln_2 = 0.693147181F;
/// Adding this rounds to an integer and leaves it, as a biased exponent, in the low bits.
inline constexpr float rounder = 0x1.8p23F + 127;
/// A minimax polynomial in r, from the highest power down, within 1e-7 of e^-r.
inline constexpr std::array series{-0.00829030853F, 0.0418979637F, -0.166676372F,
                                   0.499991506F,    -0.999999702F, 1.0F};

}  // namespace octavo::cpu::decay
