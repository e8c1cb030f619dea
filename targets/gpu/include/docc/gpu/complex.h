// The complex functions that the host takes from its C library, with C99's special values.
#pragma once
#include "teams.h"

#include <docc/complex.h>

namespace docc::gpu {

template <class T>
DOCC_IN_KERNEL complex<T> complex_exp(complex<T> z) {
  if (z.im == 0) return {docc::exp(z.re), z.im};
  if (docc::isinf(z.re) && !docc::isfinite(z.im)) {
    return z.re < 0 ? complex<T>(0, docc::copysign(T(0), z.im)) : complex<T>(z.re, z.im - z.im);
  }
  // The modulus may overflow where a part does not, so a large one is applied in four factors.
  const bool is_large = z.re > T(sizeof(T) == 8 ? 709 : 88);
  const T factor = docc::exp(is_large ? z.re / 4 : z.re);
  complex<T> result(docc::cos(z.im), docc::sin(z.im));
  for (int left = is_large ? 4 : 1; left; --left) result = {result.re * factor, result.im * factor};
  return result;
}

// An even power of two that keeps the modulus from overflowing, and from being subnormal.
template <class T>
DOCC_IN_KERNEL T safe_scale(complex<T> z) {
  const T size = docc::absolute(z.re) + docc::absolute(z.im);
  return size > T(0x1p100) ? T(0.25) : size < T(0x1p-100) ? T(0x1p108) : T(1);
}

template <class T>
DOCC_IN_KERNEL complex<T> complex_sqrt(complex<T> z) {
  if (docc::isinf(z.im)) return {T(inf), z.im};
  if (z.re == 0 && z.im == 0) return {0, z.im};
  const T scale = safe_scale(z), x = docc::absolute(z.re) * scale;
  const T large = docc::sqrt((x + docc::hypot(x, z.im * scale)) / 2) / docc::sqrt(scale);
  const T small = docc::absolute(z.im) / (2 * large);
  return {z.re < 0 ? small : large, docc::copysign(z.re < 0 ? large : small, z.im)};
}

template <class T>
DOCC_IN_KERNEL complex<T> complex_log(complex<T> z) {
  const T x = docc::absolute(z.re), y = docc::absolute(z.im), angle = docc::arctan2(z.im, z.re);
  const T large = docc::maximum(x, y), small = docc::minimum(x, y), scale = safe_scale(z);
  // Near 1, rounding the modulus would lose the digits of its logarithm.
  if (large > T(0.5) && large < 2) return {docc::log1p((large - 1) * (large + 1) + small * small) / 2, angle};
  return {docc::log(docc::hypot(x * scale, y * scale)) - docc::log(scale), angle};
}

template <class T>
DOCC_IN_KERNEL complex<T> complex_exp2(complex<T> z) { return complex_exp(scaled(z, 0.693147180559945309)); }
template <class T>
DOCC_IN_KERNEL complex<T> complex_log2(complex<T> z) { return scaled(complex_log(z), 1.442695040888963407); }
template <class T>
DOCC_IN_KERNEL complex<T> complex_log10(complex<T> z) { return scaled(complex_log(z), 0.434294481903251828); }

// C99's product, in which an infinite factor gives an infinity though the formula gives two NaNs.
template <class T>
DOCC_IN_KERNEL complex<T> product_with_infinities(complex<T> a, complex<T> b) {
  const auto is_infinite = [](complex<T> z) { return docc::isinf(z.re) || docc::isinf(z.im); };
  const auto direction = [&](complex<T> z) {
    const auto part = [&](T x) { return docc::copysign(is_infinite(z) ? T(docc::isinf(x)) : x != x ? T(0) : x, x); };
    return complex<T>(part(z.re), part(z.im));
  };
  const complex<T> plain = a * b;
  if (plain.re == plain.re || plain.im == plain.im || !(is_infinite(a) || is_infinite(b))) return plain;
  return scaled(direction(a) * direction(b), inf);
}

template <class T>
DOCC_IN_KERNEL complex<T> complex_power(complex<T> base, complex<T> exponent) {
  complex<T> result;
  return power_by_products(base, exponent, result) ? result : complex_exp(product_with_infinities(exponent, complex_log(base)));
}

}  // namespace docc::gpu
