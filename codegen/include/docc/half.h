// float16 as a storage type. As in NumPy, arithmetic is done in float32.
#pragma once
#include <stdint.h>

#define DOCC_INLINE inline __attribute__((always_inline))
// What is marked with one of the next two can also be called from a GPU's kernels.
#if defined(__CUDACC__) || defined(__HIP__)
#define DOCC_ANYWHERE __host__ __device__
#define DOCC_GPU_COMPILER
#else
#define DOCC_ANYWHERE
#endif
#define DOCC_SCALAR DOCC_ANYWHERE DOCC_INLINE

// nvcc has few of the built-in functions in kernels. Its own headers declare the plain names.
#ifdef DOCC_GPU_COMPILER
#define DOCC_BUILTIN(name) ::name
#else
#define DOCC_BUILTIN(name) __builtin_##name
#endif

namespace docc {

template <class To, class From>
DOCC_SCALAR To bit_cast(From value) {
#ifdef __CUDACC__
  To result;
  __builtin_memcpy(&result, &value, sizeof result);
  return result;
#else
  return __builtin_bit_cast(To, value);
#endif
}

struct half {
  uint16_t bits;

  half() = default;

  // Rounds once, to even. Every float is a double, so one routine serves both.
  DOCC_ANYWHERE explicit half(double value) {
    const uint64_t all = bit_cast<uint64_t>(value);
    const double size = DOCC_BUILTIN(fabs)(value);
    if (!(size < 65520.0)) {
      bits = size != size ? 0x7e00 : 0x7c00;
    } else if (size < 0x1p-14) {
      bits = uint16_t(bit_cast<uint64_t>(size + 0x1p28));
    } else {
      const uint64_t magnitude = bit_cast<uint64_t>(size) - (uint64_t(1023 - 15) << 52);
      bits = uint16_t((magnitude + (uint64_t(1) << 41) - 1 + ((magnitude >> 42) & 1)) >> 42);
    }
    bits |= uint16_t(all >> 48) & 0x8000;
  }

  DOCC_SCALAR operator float() const {
    const uint32_t size = bits & 0x7fff;
    const uint32_t normal = (size << 13) + (size >= 0x7c00 ? 224u << 23 : 112u << 23);
    const uint32_t small = bit_cast<uint32_t>(float(int32_t(size)) * 0x1p-24f);
    return bit_cast<float>((size < 0x400 ? small : normal) | uint32_t(bits & 0x8000) << 16);
  }
};

DOCC_ANYWHERE inline half nextafter(half from, half to) {
  if (from != from || to != to) return half(__builtin_nan(""));
  if (from == to) return from;
  if (from == 0) return bit_cast<half>(uint16_t((to.bits & 0x8000) | 1));
  return bit_cast<half>(uint16_t(from.bits + ((from < to) == (from > 0) ? 1 : -1)));
}

DOCC_ANYWHERE inline half spacing(half value) {
  if ((value.bits & 0x7c00) == 0x7c00) return half(__builtin_nan(""));
  return half(nextafter(value, half(__builtin_inf())) - value);
}

DOCC_SCALAR half minimum(half a, half b) { return a <= b || a != a ? a : b; }
DOCC_SCALAR half maximum(half a, half b) { return a >= b || a != a ? a : b; }

}  // namespace docc
