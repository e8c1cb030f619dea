// Complex numbers with NumPy's formulas. <complex> is slow to compile and does not vectorise.
#pragma once
#include "scalar.h"

namespace docc {

// hypot without a call: scaling by a power of two keeps the squares in range, and is exact.
template <class T>
DOCC_SCALAR T modulus(T re, T im) {
  constexpr T big = sizeof(T) == 8 ? T(0x1p500) : T(0x1p50);
  constexpr T shift = sizeof(T) == 8 ? T(0x1p600) : T(0x1p90);
  const T x = absolute(re), y = absolute(im), size = x + y;
  // Sums of selects, which the compiler cannot turn back into branches.
  const T down = size > big ? 1 : 0, up = size < 1 / big ? 1 : 0, plain = 1 - down - up;
  const T scale = plain + down / shift + up * shift, unscale = plain + down * shift + up / shift;
  const T length = sqrt((x * scale) * (x * scale) + (y * scale) * (y * scale)) * unscale;
  return (x == T(inf)) | (y == T(inf)) ? T(inf) : length;
}

// A power of two that keeps the squares of values near a limit from overflowing or vanishing.
template <class T>
T scale_for(T limit) {
  constexpr T big = sizeof(T) == 8 ? T(0x1p400) : T(0x1p40), shift = sizeof(T) == 8 ? T(0x1p600) : T(0x1p90);
  return limit > big ? 1 / shift : limit < 1 / big ? shift : 1;
}

template <class T>
DOCC_SCALAR T scaled_squares(T re, T im, T scale) {
  const T x = re * scale, y = im * scale;
  return (absolute(re) == T(inf)) | (absolute(im) == T(inf)) ? T(inf) : x * x + y * y;
}

// The greatest `scaled_squares` of a value whose modulus is within the limit, or below it.
template <class T>
__attribute__((noinline)) T squared_limit(T limit, bool strict) {
  const T scale = scale_for(limit), most = (strict ? nextafter(limit, T(-inf)) : limit) * scale;
  if (!(most > 0) || most == T(inf)) return most;
  T squares = most * most;
  while (sqrt(squares) <= most) squares = nextafter(squares, T(inf));
  while (sqrt(squares) > most) squares = nextafter(squares, T(0));
  return squares;
}

// The parts of (a + bi) / (c + di) by Smith's method, which avoids overflow in the denominator.
template <class T>
DOCC_SCALAR T quotient_real(T a, T b, T c, T d) {
  const bool flat = absolute(c) >= absolute(d);
  const T large = flat ? c : d, small = flat ? d : c, whole = flat ? a : b, scaled = flat ? b : a;
  const T ratio = small / large, result = (whole + scaled * ratio) * (1 / (large + small * ratio));
  return (c == 0) & (d == 0) ? a * T(inf) : result;
}

template <class T>
DOCC_SCALAR T quotient_imag(T a, T b, T c, T d) {
  return quotient_real(b, -a, c, d);
}

template <class T>
struct complex {
  T re, im;

  complex() = default;
  DOCC_SCALAR complex(T re, T im) : re(re), im(im) {}
  template <class U>
  DOCC_SCALAR explicit complex(complex<U> z) : re(T(z.re)), im(T(z.im)) {}

  friend DOCC_SCALAR complex operator-(complex z) { return {-z.re, -z.im}; }
  friend DOCC_SCALAR complex operator+(complex a, complex b) { return {a.re + b.re, a.im + b.im}; }
  friend DOCC_SCALAR complex operator-(complex a, complex b) { return {a.re - b.re, a.im - b.im}; }
  friend DOCC_SCALAR complex operator*(complex a, complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }

  friend DOCC_SCALAR complex operator/(complex a, complex b) {
    return {quotient_real(a.re, a.im, b.re, b.im), quotient_imag(a.re, a.im, b.re, b.im)};
  }

  friend DOCC_SCALAR bool operator==(complex a, complex b) { return (a.re == b.re) & (a.im == b.im); }
  friend DOCC_SCALAR bool operator!=(complex a, complex b) { return !(a == b); }
  friend DOCC_SCALAR bool operator<(complex a, complex b) {
    return (a.re < b.re && a.im == a.im && b.im == b.im) || (a.re == b.re && a.im < b.im);
  }
  friend DOCC_SCALAR bool operator<=(complex a, complex b) { return a < b || a == b; }
};

using complex64 = complex<float>;
using complex128 = complex<double>;

#define DOCC_ON_COMPLEX template <class T> DOCC_SCALAR

DOCC_ON_COMPLEX T real(complex<T> z) { return z.re; }
DOCC_ON_COMPLEX T imag(complex<T> z) { return z.im; }
DOCC_ON_COMPLEX complex<T> make_complex(T re, T im) { return {re, im}; }
DOCC_ON_COMPLEX complex<T> conjugate(complex<T> z) { return {z.re, -z.im}; }
DOCC_ON_COMPLEX complex<T> rint(complex<T> z) { return {rint(z.re), rint(z.im)}; }
DOCC_ON_COMPLEX bool isinf(complex<T> z) { return isinf(z.re) | isinf(z.im); }
DOCC_ON_COMPLEX bool isfinite(complex<T> z) { return isfinite(z.re) & isfinite(z.im); }
DOCC_ON_COMPLEX complex<T> minimum(complex<T> a, complex<T> b) { return a <= b || a != a ? a : b; }
DOCC_ON_COMPLEX complex<T> maximum(complex<T> a, complex<T> b) { return b <= a || a != a ? a : b; }
DOCC_ON_COMPLEX complex<T> fmin(complex<T> a, complex<T> b) { return a <= b || b != b ? a : b; }
DOCC_ON_COMPLEX complex<T> fmax(complex<T> a, complex<T> b) { return b <= a || b != b ? a : b; }

DOCC_ON_COMPLEX T absolute(complex<T> z) { return modulus(z.re, z.im); }

// Not 1 / z, which gives other zeros and NaNs.
DOCC_ON_COMPLEX complex<T> reciprocal(complex<T> z) {
  const bool flat = absolute(z.re) >= absolute(z.im);
  const T large = flat ? z.re : z.im, small = flat ? z.im : z.re;
  const T ratio = small / large, divisor = large + small * ratio;
  return {(flat ? T(1) : ratio) / divisor, -(flat ? ratio : T(1)) / divisor};
}

template <class T>
DOCC_ANYWHERE complex<T> sign(complex<T> z) {
  const T length = absolute(z);
  if (length == 0) return {0, 0};
  if (isinf(z.re) != isinf(z.im)) return isinf(z.re) ? complex<T>(sign(z.re), 0) : complex<T>(0, sign(z.im));
  return {z.re / length, z.im / length};
}

#define DOCC_C99(name, builtin)                                                    \
  inline complex128 name(complex128 z) {                                           \
    return bit_cast<complex128>(__builtin_##builtin(bit_cast<_Complex double>(z))); \
  }                                                                                \
  inline complex64 name(complex64 z) { return complex64(name(complex128(z))); }

DOCC_C99(sqrt, csqrt)
DOCC_C99(exp, cexp)
DOCC_C99(log, clog)
DOCC_C99(sin, csin)
DOCC_C99(cos, ccos)
DOCC_C99(tan, ctan)
DOCC_C99(arcsin, casin)
DOCC_C99(arccos, cacos)
DOCC_C99(arctan, catan)
DOCC_C99(sinh, csinh)
DOCC_C99(cosh, ccosh)
DOCC_C99(tanh, ctanh)
DOCC_C99(arcsinh, casinh)
DOCC_C99(arccosh, cacosh)
DOCC_C99(arctanh, catanh)

DOCC_ON_COMPLEX complex<T> scaled(complex<T> z, double by) { return {z.re * T(by), z.im * T(by)}; }
template <class T> DOCC_INLINE complex<T> exp2(complex<T> z) { return exp(scaled(z, 0.693147180559945309)); }
template <class T> DOCC_INLINE complex<T> log2(complex<T> z) { return scaled(log(z), 1.442695040888963407); }
template <class T> DOCC_INLINE complex<T> log10(complex<T> z) { return scaled(log(z), 0.434294481903251828); }

DOCC_ON_COMPLEX complex<T> log1p(complex<T> z) {
  return {log(hypot(z.re + 1, z.im)), arctan2(z.im, z.re + 1)};
}

DOCC_ON_COMPLEX complex<T> expm1(complex<T> z) {
  const T half_sine = sin(z.im / 2);
  return {expm1(z.re) * cos(z.im) - 2 * half_sine * half_sine, exp(z.re) * sin(z.im)};
}

// Whether NumPy finds this power without a logarithm. If so, `result` has it.
template <class T>
DOCC_ANYWHERE bool power_by_products(complex<T> base, complex<T> exponent, complex<T>& result) {
  const complex<T> one(1, 0), zero(0, 0);
  if (exponent == zero || base == zero) {
    result = exponent == zero ? one : exponent.re > 0 ? zero : complex<T>(T(nan), T(nan));
    return true;
  }
  if (!(exponent.im == 0 && absolute(exponent.re) < 100 && exponent.re == floor(exponent.re))) return false;
  int rest = int(absolute(exponent.re));
  for (; !(rest & 1); rest >>= 1) base = base * base;
  result = base;
  while (rest >>= 1) {
    base = base * base;
    if (rest & 1) result = result * base;
  }
  if (exponent.re < 0) result = one / result;
  return true;
}

template <class T>
complex<T> power(complex<T> base, complex<T> exponent) {
  if (complex<T> result; power_by_products(base, exponent, result)) return result;
  if constexpr (sizeof(T) == 4) {  // In single precision, as NumPy does: the rounding shows.
    using Single = _Complex float;
    return bit_cast<complex<T>>(__builtin_cpowf(bit_cast<Single>(base), bit_cast<Single>(exponent)));
  }
  using C99 = _Complex double;
  const C99 result = __builtin_cpow(bit_cast<C99>(complex128(base)), bit_cast<C99>(complex128(exponent)));
  return complex<T>(bit_cast<complex128>(result));
}

}  // namespace docc
