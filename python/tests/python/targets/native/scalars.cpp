// Calls, from a kernel, each scalar operation that kernels may use. It is only compiled.
#include "cases.h"

#include <docc/gpu/complex.h>

#define ONE(f) *out++ = T(docc::f(a));
#define TWO(f) *out++ = T(docc::f(a, b));

template <class T>
__device__ T* on_numbers(T* out, T a, T b) {
  ONE(absolute) ONE(conjugate) ONE(sign) ONE(reciprocal) TWO(minimum) TWO(maximum) TWO(fmin) TWO(fmax)
  *out++ = docc::isnan(a) || docc::isinf(a) || docc::isfinite(b) ? a : b;
  return out;
}

template <class T>
__global__ void on_floats(T* out, T a, T b) {
  out = on_numbers(out, a, b);
  ONE(exp) ONE(exp2) ONE(expm1) ONE(log) ONE(log2) ONE(log10) ONE(log1p) ONE(cbrt) ONE(sin) ONE(cos) ONE(tan)
  ONE(arcsin) ONE(arccos) ONE(arctan) ONE(sinh) ONE(cosh) ONE(tanh) ONE(arcsinh) ONE(arccosh) ONE(arctanh)
  ONE(erf) ONE(erfc) ONE(sqrt) ONE(floor) ONE(ceil) ONE(trunc) ONE(rint) ONE(signbit) ONE(spacing)
  ONE(truncate<int8_t>) ONE(truncate<uint64_t>)
  TWO(power) TWO(arctan2) TWO(hypot) TWO(copysign) TWO(nextafter) TWO(fmod) TWO(floor_divide) TWO(remainder)
  TWO(heaviside) TWO(logaddexp) TWO(logaddexp2) TWO(ldexp)
  const docc::half x(a), y(b);
  *out++ = docc::nextafter(x, y) + docc::spacing(x) + docc::minimum(x, y) + docc::maximum(x, y) + T(docc::inf);
  const docc::Packed<T> packed((char*)out + 1);
  packed[0].value = packed[9].value;
}

template <class T>
__global__ void on_integers(T* out, T a, T b) {
  out = on_numbers(out, a, b);
  ONE(bitwise_count) TWO(fmod) TWO(floor_divide) TWO(remainder) TWO(power) TWO(left_shift) TWO(right_shift) TWO(gcd) TWO(lcm)
  TWO(add_fits) TWO(subtract_fits) TWO(multiply_fits) TWO(left_shift_fits) TWO(power_fits) TWO(exact_difference)
}

template <class Real, class T = docc::complex<Real>>
__global__ void on_complex(T* out, T a, T b) {
  ONE(conjugate) ONE(sign) ONE(reciprocal) ONE(rint) ONE(log1p) ONE(expm1) TWO(minimum) TWO(maximum) TWO(fmin) TWO(fmax)
  ONE(gpu::complex_exp) ONE(gpu::complex_exp2) ONE(gpu::complex_sqrt) TWO(gpu::complex_power)
  ONE(gpu::complex_log) ONE(gpu::complex_log2) ONE(gpu::complex_log10)
  *out++ = docc::isinf(a) || docc::isfinite(b) || a <= b ? -a * b / a : docc::make_complex(docc::absolute(a), docc::imag(b));
}

CASE(all) {
  DOCC_LAUNCH(on_floats<float>, 1, 1, nullptr, 1, 2);
  DOCC_LAUNCH(on_floats<double>, 1, 1, nullptr, 1, 2);
  DOCC_LAUNCH(on_integers<int64_t>, 1, 1, nullptr, 1, 2);
  DOCC_LAUNCH(on_integers<uint8_t>, 1, 1, nullptr, 1, 2);
  DOCC_LAUNCH(on_complex<float>, 1, 1, nullptr, {}, {});
  DOCC_LAUNCH(on_complex<double>, 1, 1, nullptr, {}, {});
  // The host's part of a program goes through the same compiler.
  *(docc::complex64*)words[0] = docc::power(docc::exp2(*(docc::complex64*)words[0]), docc::sqrt(*(docc::complex64*)words[1]));
}
