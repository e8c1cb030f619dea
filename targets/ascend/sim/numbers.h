// The values of elements. Each type is computed in the widest of its kind: float, double, int64_t or uint64_t.
#pragma once
#include <docc/half.h>
#include <docc/npu/abi.h>
#include <math.h>
#include <string.h>

#include <type_traits>

namespace docc::npu {

constexpr bool is_real(Type type) { return type == F16 || type == F32 || type == F64; }
constexpr bool is_signed(Type type) { return type == I8 || type == I16 || type == I32 || type == I64; }

// Calls visit with a value of the type in which `type` is computed.
template <class Visit>
void in_domain(Type type, Visit visit) {
  if (type == F64) visit(double());
  else if (is_real(type)) visit(float());
  else if (is_signed(type)) visit(int64_t());
  else visit(uint64_t());
}

// Calls visit with a value of `type`, which must be computed in Wide.
template <class Wide, class Visit>
void as_stored(Type type, Visit visit) {
  if constexpr (std::is_same_v<Wide, float>) {
    if (type == F16) return visit(docc::half());
  } else if constexpr (std::is_integral_v<Wide>) {
    constexpr bool sign = std::is_signed_v<Wide>;
    if (size_of(type) == 1) return visit(std::conditional_t<sign, int8_t, uint8_t>());
    if (size_of(type) == 2) return visit(std::conditional_t<sign, int16_t, uint16_t>());
    if (size_of(type) == 4) return visit(std::conditional_t<sign, int32_t, uint32_t>());
  }
  visit(Wide());
}

template <class Wide>
__attribute__((noinline)) void widen(Type type, const void* from, Wide* to, int64_t count) {
  if (size_of(type) == sizeof(Wide)) return void(memcpy(to, from, count * sizeof(Wide)));
  as_stored<Wide>(type, [&](auto stored) {
    for (int64_t i = 0; i < count; ++i) memcpy(&stored, (const char*)from + i * sizeof stored, sizeof stored), to[i] = stored;
  });
}

template <class Wide>
__attribute__((noinline)) void narrow_to(Type type, const Wide* from, void* to, int64_t count) {
  if (size_of(type) == sizeof(Wide)) return void(memcpy(to, from, count * sizeof(Wide)));
  as_stored<Wide>(type, [&](auto stored) {
    for (int64_t i = 0; i < count; ++i) stored = decltype(stored)(from[i]), memcpy((char*)to + i * sizeof stored, &stored, sizeof stored);
  });
}

template <class Wide>
Wide value_at(Type type, const void* place) {
  Wide value;
  widen(type, place, &value, 1);
  return value;
}

// These propagate NaN.
template <class Wide> Wide larger(Wide a, Wide b) { return a > b || a != a || (a == b && !signbit(double(a))) ? a : b; }
template <class Wide> Wide smaller(Wide a, Wide b) { return a < b || a != a || (a == b && signbit(double(a))) ? a : b; }

// One step of a reduction or an atomic store, rounded as its type is.
template <class Wide>
Wide combined(Op op, Type type, Wide a, Wide b) {
  if (op != Op::Add) return op == Op::Max ? larger(a, b) : smaller(a, b);
  if constexpr (std::is_same_v<Wide, float>) return type == F16 ? float(docc::half(a + b)) : a + b;
  return a + b;
}

// Every value of every type is a long double.
inline long double exact_value(Type type, const void* place) {
  long double value;
  in_domain(type, [&](auto wide) { value = value_at<decltype(wide)>(type, place); });
  return value;
}

inline long double integral(long double value, Rounding mode) {
  if (mode == ODD) return value == truncl(value) || fmodl(truncl(value), 2) ? truncl(value) : truncl(value) + copysignl(1, value);
  return mode == FLOOR ? floorl(value) : mode == CEIL ? ceill(value) : mode == ROUND ? roundl(value) : mode == TRUNC ? truncl(value) : nearbyintl(value);
}

// To a float type. A mode that rounds towards zero does not overflow.
inline long double representable(long double value, Type type, Rounding mode) {
  if (!isfinite(value) || value == 0) return value;
  const int digits = type == F16 ? 11 : type == F32 ? 24 : 53, top = type == F16 ? 15 : type == F32 ? 127 : 1023;
  const int step = std::max(ilogbl(value), 1 - top) - (digits - 1);
  const long double result = ldexpl(integral(ldexpl(value, -step), mode), step), largest = ldexpl(2 - ldexpl(1, 1 - digits), top);
  if (fabsl(result) <= largest) return result;
  const bool inwards = mode == TRUNC || mode == ODD || mode == (value > 0 ? FLOOR : CEIL);
  return copysignl(inwards ? largest : INFINITY, value);
}

// A cast to an integer saturates, and makes NaN zero. One from float to float rounds to a whole number.
inline void convert(Type to_type, void* to, Type from_type, const void* from, Rounding mode) {
  long double value = exact_value(from_type, from);
  if (!is_real(to_type)) {
    const long double limit = ldexpl(1, 8 * size_of(to_type) - is_signed(to_type));
    value = value != value ? 0 : fminl(fmaxl(integral(value, mode), is_signed(to_type) ? -limit : 0), limit - 1);
  } else {
    value = to_type == from_type ? integral(value, mode) : representable(value, to_type, mode);
  }
  in_domain(to_type, [&](auto wide) { wide = value, narrow_to(to_type, &wide, to, 1); });
}

}  // namespace docc::npu
