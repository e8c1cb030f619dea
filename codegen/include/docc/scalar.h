// NumPy's operations on real scalars. None of them traps, and integers wrap (-fwrapv).
// No standard header is included: <cmath> alone would double the compile time.
#pragma once
#include "half.h"

// With these declarations g++ calls glibc's vector versions, without -ffast-math.
#ifdef DOCC_VECTOR_MATH
#define DOCC_VECTOR __attribute__((simd("notinbranch"), const))
#else
#define DOCC_VECTOR __attribute__((const))
#endif

#ifdef DOCC_GPU_COMPILER
#define DOCC_DECLARE(function)
#else
#define DOCC_DECLARE(function) extern "C" DOCC_VECTOR function noexcept;
#endif

#define DOCC_LIBM_1(name, c_name)                                    \
  DOCC_DECLARE(double c_name(double))                                \
  DOCC_DECLARE(float c_name##f(float))                               \
  namespace docc {                                                   \
  DOCC_SCALAR double name(double x) { return ::c_name(x); }          \
  DOCC_SCALAR float name(float x) { return ::c_name##f(x); }         \
  }
#define DOCC_LIBM_2(name, c_name)                                        \
  DOCC_DECLARE(double c_name(double, double))                            \
  DOCC_DECLARE(float c_name##f(float, float))                            \
  namespace docc {                                                       \
  DOCC_SCALAR double name(double x, double y) { return ::c_name(x, y); } \
  DOCC_SCALAR float name(float x, float y) { return ::c_name##f(x, y); } \
  }

DOCC_LIBM_1(exp, exp)
DOCC_LIBM_1(exp2, exp2)
DOCC_LIBM_1(expm1, expm1)
DOCC_LIBM_1(log, log)
DOCC_LIBM_1(log2, log2)
DOCC_LIBM_1(log10, log10)
DOCC_LIBM_1(log1p, log1p)
DOCC_LIBM_1(cbrt, cbrt)
DOCC_LIBM_1(sin, sin)
DOCC_LIBM_1(cos, cos)
DOCC_LIBM_1(tan, tan)
DOCC_LIBM_1(arcsin, asin)
DOCC_LIBM_1(arccos, acos)
DOCC_LIBM_1(arctan, atan)
DOCC_LIBM_1(sinh, sinh)
DOCC_LIBM_1(cosh, cosh)
DOCC_LIBM_1(tanh, tanh)
DOCC_LIBM_1(arcsinh, asinh)
DOCC_LIBM_1(arccosh, acosh)
DOCC_LIBM_1(arctanh, atanh)
DOCC_LIBM_1(erf, erf)
DOCC_LIBM_1(erfc, erfc)
DOCC_LIBM_2(power, pow)
DOCC_LIBM_2(arctan2, atan2)
DOCC_LIBM_2(hypot, hypot)

namespace docc {

constexpr double inf = __builtin_inf();
constexpr double nan = __builtin_nan("");

#define DOCC_BUILTIN_1(name, builtin)                                  \
  DOCC_SCALAR double name(double x) { return DOCC_BUILTIN(builtin)(x); } \
  DOCC_SCALAR float name(float x) { return DOCC_BUILTIN(builtin##f)(x); }
#define DOCC_BUILTIN_2(name, builtin)                                               \
  DOCC_SCALAR double name(double x, double y) { return DOCC_BUILTIN(builtin)(x, y); } \
  DOCC_SCALAR float name(float x, float y) { return DOCC_BUILTIN(builtin##f)(x, y); }

DOCC_BUILTIN_1(sqrt, sqrt)
DOCC_BUILTIN_1(absolute, fabs)
DOCC_BUILTIN_1(floor, floor)
DOCC_BUILTIN_1(ceil, ceil)
DOCC_BUILTIN_1(trunc, trunc)
DOCC_BUILTIN_1(rint, rint)
DOCC_BUILTIN_2(copysign, copysign)
DOCC_BUILTIN_2(nextafter, nextafter)
DOCC_BUILTIN_2(fmod, fmod)

template <class T> constexpr bool is_float = false;
template <> constexpr inline bool is_float<float> = true;
template <> constexpr inline bool is_float<double> = true;
template <class T> constexpr bool is_signed = T(-1) < T(0);

// Out of range, C++ leaves the result undefined. NumPy gives what the instruction gives.
template <class To, class From>
DOCC_SCALAR To truncate(From x) {
  if constexpr (sizeof(To) < 4 || (sizeof(To) == 4 && is_signed<To>)) {
    return To(absolute(x) < From(0x1p31) ? int32_t(x) : INT32_MIN);
  } else if constexpr (sizeof(To) == 8 && !is_signed<To>) {
    if (x >= From(0x1p63)) return x < From(0x1p64) ? To(x) : 0;
  }
  return To(absolute(x) < From(0x1p63) ? int64_t(x) : INT64_MIN);
}

// The same as double(x). Before AVX-512, x86 has no vector instruction for that.
DOCC_SCALAR double as_double_in_lanes(int64_t x) {
#if defined(__x86_64__) && !defined(__AVX512DQ__) && !defined(DOCC_GPU_COMPILER)
  // Each half goes into the low bits of a large power of two, and only the last sum rounds.
  const double high = __builtin_bit_cast(double, (uint64_t(x) >> 32) ^ 0x4530000080000000);
  const double low = __builtin_bit_cast(double, (uint64_t(x) & 0xffffffff) | 0x4330000000000000);
  return high - (0x1p84 + 0x1p63 + 0x1p52) + low;
#else
  return double(x);
#endif
}

// nvcc has no -fwrapv.
template <class T>
DOCC_SCALAR T negated(T x) {
  if constexpr (is_float<T>) return -x;
  else return T(-uint64_t(x));
}

template <class T> DOCC_SCALAR bool isnan(T x) { return x != x; }
template <class T> DOCC_SCALAR T absolute(T x) { return x < T(0) ? negated(x) : x; }
template <class T> DOCC_SCALAR bool isinf(T x) { return is_float<T> && absolute(x) == inf; }
template <class T> DOCC_SCALAR bool isfinite(T x) { return !is_float<T> || absolute(x) < inf; }
template <class T> DOCC_SCALAR bool signbit(T x) { return copysign(T(1), x) < 0; }
template <class T> DOCC_SCALAR T conjugate(T x) { return x; }
template <class T> DOCC_SCALAR T sign(T x) { return x != x ? x : T((x > T(0)) - (x < T(0))); }

// g++ vectorises no loop that loads a bool. NumPy also takes any byte but zero as true.
DOCC_SCALAR bool is_set(const bool& element) { return *(const unsigned char*)&element != 0; }

// The inner choice is one instruction, which gives b where either is NaN.
template <class T> DOCC_SCALAR T minimum(T a, T b) { const T m = a < b ? a : b; return a != a ? a : m; }
template <class T> DOCC_SCALAR T maximum(T a, T b) { const T m = a > b ? a : b; return a != a ? a : m; }
template <class T> DOCC_SCALAR T fmin(T a, T b) { const T m = a < b ? a : b; return b != b ? a : m; }
template <class T> DOCC_SCALAR T fmax(T a, T b) { const T m = a > b ? a : b; return b != b ? a : m; }

template <class T>
DOCC_SCALAR T fmod(T a, T b) {
  return b == 0 || (is_signed<T> && b == T(-1)) ? T(0) : T(a % b);
}

template <class T>
DOCC_SCALAR T floor_divide(T a, T b) {
  if constexpr (is_float<T>) {
    if (b == 0) return a / b;
    const T rest = fmod(a, b);
    const T quotient = (a - rest) / b - T(rest != 0 && (rest < 0) != (b < 0));
    if (quotient == 0) return copysign(T(0), a / b);
    return floor(quotient) + T(quotient - floor(quotient) > T(0.5));
  } else {
#ifndef __CUDA_ARCH__
    if (__builtin_constant_p(b) && b > 0 && (b & (b - 1)) == 0) return T(a >> __builtin_ctzll(b));
#endif
    if (b > 0) {  // One unsigned division, and no branch on the sign of a.
      const T below = a < 0 ? T(-1) : T(0);
      return T(T(sizeof(T) <= 4 ? uint32_t(T(a ^ below)) / uint32_t(b) : uint64_t(T(a ^ below)) / uint64_t(b)) ^ below);
    }
    if (b == 0) return 0;
    if (is_signed<T> && b == T(-1)) return negated(a);
    return T(a / b - (a % b != 0 && (a < 0) != (b < 0)));
  }
}

template <class T>
DOCC_SCALAR T remainder(T a, T b) {
  if constexpr (!is_float<T>) {
#ifndef __CUDA_ARCH__
    if (__builtin_constant_p(b) && b > 0 && (b & (b - 1)) == 0) return T(a & (b - 1));
#endif
    return b == 0 ? T(0) : T(uint64_t(a) - uint64_t(floor_divide(a, b)) * uint64_t(b));
  } else {
    const T rest = fmod(a, b);
    if (rest == 0) return copysign(T(0), b);
    return (rest < 0) != (b < 0) ? T(rest + b) : rest;
  }
}

template <class T>
DOCC_SCALAR T reciprocal(T x) {
  if constexpr (is_float<T>) return 1 / x;
  else return truncate<T>(1.0 / double(x));
}

template <class T>
DOCC_ANYWHERE __attribute__((const, noinline)) T power(T base, T exponent) {
  uint64_t result = 1, square = uint64_t(base);
  for (uint64_t rest = uint64_t(exponent); rest; rest >>= 1, square *= square) {
    if (rest & 1) result *= square;
  }
  return T(result);
}

template <class T>
DOCC_SCALAR T left_shift(T a, T count) {
  return uint64_t(count) < 8 * sizeof(T) ? T(uint64_t(a) << count) : T(0);
}

template <class T>
DOCC_SCALAR T right_shift(T a, T count) {
  return uint64_t(count) < 8 * sizeof(T) ? T(a >> count) : T(a < 0 ? -1 : 0);
}

template <class T>
DOCC_SCALAR uint64_t magnitude(T x) {
  return x < 0 ? -uint64_t(x) : uint64_t(x);
}

template <class T>
DOCC_ANYWHERE T gcd(T a, T b) {
  uint64_t x = magnitude(a), y = magnitude(b);
  while (y) {
    const uint64_t rest = x % y;
    x = y;
    y = rest;
  }
  return T(x);
}

template <class T>
DOCC_ANYWHERE T lcm(T a, T b) {
  const uint64_t divisor = magnitude(gcd(a, b));
  return divisor ? T(magnitude(a) / divisor * magnitude(b)) : T(0);
}

template <class T>
DOCC_SCALAR uint8_t bitwise_count(T x) {
#ifdef __CUDA_ARCH__
  return uint8_t(__popcll(magnitude(x)));
#else
  return uint8_t(__builtin_popcountll(magnitude(x)));
#endif
}

template <class T>
DOCC_SCALAR T heaviside(T x, T at_zero) {
  return x != x ? x : x == 0 ? at_zero : T(x > 0);
}

template <class T>
DOCC_SCALAR T logaddexp(T a, T b) {
  return a == b ? a + T(0.693147180559945309) : maximum(a, b) + log1p(exp(-absolute(a - b)));
}

template <class T>
DOCC_SCALAR T logaddexp2(T a, T b) {
  return a == b ? a + 1 : maximum(a, b) + T(1.442695040888963407) * log1p(exp2(-absolute(a - b)));
}

template <class T>
DOCC_ANYWHERE T spacing(T x) {
  return isinf(x) ? T(nan) : nextafter(x, x < 0 ? T(-inf) : T(inf)) - x;
}

template <class T, class Integer>
DOCC_ANYWHERE T ldexp(T x, Integer exponent) {
  return T(DOCC_BUILTIN(ldexp)(x, int(maximum<int64_t>(-9999, minimum<int64_t>(exponent, 9999)))));
}

// Whether an operation on Python ints stays within 64 bits.
#ifdef __CUDA_ARCH__
DOCC_SCALAR bool add_fits(int64_t a, int64_t b) { return b < 0 ? a >= INT64_MIN - b : a <= INT64_MAX - b; }
DOCC_SCALAR bool subtract_fits(int64_t a, int64_t b) { return b < 0 ? a <= INT64_MAX + b : a >= INT64_MIN + b; }
DOCC_SCALAR bool multiply_fits(int64_t a, int64_t b) { return __mul64hi(a, b) == int64_t(uint64_t(a) * uint64_t(b)) >> 63; }
#else
DOCC_SCALAR bool add_fits(int64_t a, int64_t b) { return !__builtin_add_overflow(a, b, &a); }
DOCC_SCALAR bool subtract_fits(int64_t a, int64_t b) { return !__builtin_sub_overflow(a, b, &a); }
DOCC_SCALAR bool multiply_fits(int64_t a, int64_t b) { return !__builtin_mul_overflow(a, b, &a); }
#endif

DOCC_SCALAR bool left_shift_fits(int64_t a, int64_t count) {
  return a == 0 || (count < 64 && left_shift(a, count) >> count == a);
}

DOCC_ANYWHERE inline bool power_fits(int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0 && magnitude(base) > 1; --exponent) {
    if (!multiply_fits(result, base)) return false;
    result *= base;
  }
  return true;
}

// Has the sign of a - b, which converting a to double could lose.
DOCC_SCALAR double exact_difference(int64_t a, double b) {
  if (double(a) != b) return double(a) - b;
  return b >= 0x1p63 ? -1.0 : double(a - int64_t(b));
}

}  // namespace docc
