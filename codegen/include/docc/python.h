// Python's own numeric functions, where they differ from NumPy's. The caller checks the domains.
#pragma once
#include "scalar.h"

namespace docc::python {

DOCC_INLINE double gamma(double x) { return __builtin_tgamma(x); }
DOCC_INLINE double remainder(double x, double y) { return __builtin_remainder(x, y); }

extern "C" double lgamma_r(double, int*) noexcept;  // lgamma itself writes a global.
inline double lgamma(double x) {
  int sign;
  return lgamma_r(x, &sign);
}

inline int64_t exponent(double x) {
  int power = 0;
  if (isfinite(x)) __builtin_frexp(x, &power);
  return power;
}

DOCC_INLINE int64_t bit_length(int64_t x) { return x ? 64 - __builtin_clzll(magnitude(x)) : 0; }

inline int64_t isqrt(int64_t x) {
  uint64_t root = uint64_t(sqrt(double(x < 0 ? 0 : x)));
  return int64_t(root - (root * root > uint64_t(x)));
}

// These two give -1 where the result needs more than 64 bits.
inline int64_t perm(int64_t n, int64_t k) {
  if (k > n) return 0;
  int64_t result = 1;
  for (int64_t i = 0; i < k; ++i) {
    if (__builtin_mul_overflow(result, n - i, &result)) return -1;
  }
  return result;
}

inline int64_t comb(int64_t n, int64_t k) {
  if (k > n) return 0;
  __int128 result = 1;
  for (int64_t i = 0; i < k && i < n - k; ++i) {
    result = result * (n - i) / (i + 1);
    if (result > INT64_MAX) return -1;
  }
  return int64_t(result);
}

// Has the sign of the modulus. A negative exponent takes the inverse, which must exist.
inline int64_t power_modulo(int64_t base, int64_t exponent, int64_t modulus) {
  if (!modulus) return 0;
  const __int128 size = magnitude(modulus);
  __int128 square = (base % size + size) % size, result = 1 % size;
  if (exponent < 0) {
    __int128 a = square, b = size, x = 1, y = 0;
    while (b) {
      const __int128 quotient = a / b, rest = a % b, next = x - quotient * y;
      a = b, b = rest, x = y, y = next;
    }
    square = (x % size + size) % size;
  }
  for (uint64_t rest = magnitude(exponent); rest; rest >>= 1, square = square * square % size) {
    if (rest & 1) result = result * square % size;
  }
  return int64_t(modulus < 0 && result ? result - size : result);
}

// Rounds the exact decimal value, as Python does. Scaling by a power of ten would round twice.
extern "C" double strtod(const char*, char**) noexcept;
inline double round(double x, int64_t digits) {
  if (!isfinite(x) || digits > 323) return x;
  if (digits < -308) return 0.0 * x;
  if (digits >= 0 && digits <= 22) {
    double scale = 1;
    for (int i = 0; i < digits; ++i) scale *= 10;
    volatile double kept = x * scale;  // It must be the rounded product, never a fused one.
    const double scaled = kept;
    if (absolute(scaled) < 0x1p51) {
      const double error = __builtin_fma(x, scale, -scaled);
      const bool false_tie = scaled - floor(scaled) == 0.5 && error != 0;
      return copysign((false_tie ? floor(scaled) + (error > 0) : rint(scaled)) / scale, x);
    }
  }
  char text[700];
  if (digits >= 0) {
    __builtin_snprintf(text, sizeof text, "%.*f", int(digits), x);
    return strtod(text, nullptr);
  }
  const int kept = __builtin_snprintf(text, sizeof text, "%0310.0f", trunc(absolute(x))) + int(digits);
  bool beyond_half = x != trunc(x);
  for (const char* digit = text + kept + 1; *digit; ++digit) beyond_half |= *digit != '0';
  if (text[kept] > '5' || (text[kept] == '5' && (beyond_half || text[kept - 1] % 2))) {
    int place = kept - 1;
    for (; text[place] == '9'; --place) text[place] = '0';
    ++text[place];
  }
  for (char* digit = text + kept; *digit; ++digit) *digit = '0';
  return copysign(strtod(text, nullptr), x);
}

}  // namespace docc::python
