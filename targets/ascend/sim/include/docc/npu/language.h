// Ascend C's keywords and element types, and the launch that stands for its chevrons.
#pragma once
#include <docc/half.h>

#include "abi.h"

#if DOCC_NPU_ARCH != 2201 && DOCC_NPU_ARCH != 3510
#error "DOCC_NPU_ARCH must be 2201 or 3510"
#endif
#define __NPU_ARCH__ DOCC_NPU_ARCH

#define __global__
#define __aicore__
#define __gm__
#define __schedmode__(mode)
#define GM_ADDR __gm__ uint8_t*

// A launch finds the kernel's kind from the section in which it lies.
#define __vector__ __attribute__((section("docc_vector")))
#define __cube__ __attribute__((section("docc_cube")))
#define __mix__(cubes, vectors) DOCC_SIMULATED_MIX_##cubes##_##vectors
#define DOCC_SIMULATED_MIX_0_1 __attribute__((section("docc_mixed")))
#define DOCC_SIMULATED_MIX_1_0 __cube__
extern "C" __attribute__((weak, visibility("hidden"))) const char __start_docc_vector[], __stop_docc_vector[], __start_docc_cube[], __stop_docc_cube[], __start_docc_mixed[], __stop_docc_mixed[];

// It has no arithmetic, and no conversion from double or unsigned, which a core's scalar unit lacks.
class half {
  docc::half value;

 public:
  half() = default;
  half(float number) : value(number) {}
  half(int32_t number) : value(number) {}
  explicit operator float() const { return value; }
};

namespace docc::npu {

constexpr bool on_a5 = DOCC_NPU_ARCH == 3510;

template <class T> struct Element;  // Not defined for what no tensor can hold.
#define DOCC_ELEMENT(T, code) template <> struct Element<T> { static constexpr Type type = code; };
DOCC_ELEMENT(int8_t, I8) DOCC_ELEMENT(uint8_t, U8) DOCC_ELEMENT(int16_t, I16) DOCC_ELEMENT(uint16_t, U16)
DOCC_ELEMENT(int32_t, I32) DOCC_ELEMENT(uint32_t, U32) DOCC_ELEMENT(int64_t, I64) DOCC_ELEMENT(uint64_t, U64)
DOCC_ELEMENT(::half, F16) DOCC_ELEMENT(float, F32) DOCC_ELEMENT(double, F64) DOCC_ELEMENT(bool, BOOL)
#undef DOCC_ELEMENT
template <class T> constexpr Type type_of = Element<T>::type;

template <class... Members>
constexpr unsigned set_of(Members... members) { return (0u | ... | (1u << members)); }

// Whether this chip has T, given the set of all chips and what A5 adds.
template <class T>
constexpr bool has(unsigned everywhere, unsigned a5_adds = 0) { return (everywhere | (on_a5 ? a5_adds : 0)) >> type_of<T> & 1; }

template <class T> const void* as_pointer(T* argument) { return argument; }
template <class T> const void* as_pointer(const T&) {
  static_assert(__is_trivially_copyable(T), "a kernel's argument must be plain data");
  return nullptr;
}

inline Kind kind_of(const void* kernel) {
  const auto within = [&](const char* start, const char* stop) { return uintptr_t(kernel) - uintptr_t(start) < uintptr_t(stop) - uintptr_t(start); };
  return within(__start_docc_vector, __stop_docc_vector) ? VECTOR
         : within(__start_docc_cube, __stop_docc_cube)   ? CUBE
         : within(__start_docc_mixed, __stop_docc_mixed) ? MIXED_VECTOR
                                                         : UNSTATED;
}

template <class T> struct Exactly { using Type = T; };

template <class... Parameters>
void launch(const char* name, int64_t blocks, void* stream, void (*kernel)(Parameters...), typename Exactly<Parameters>::Type... arguments) {
  auto closure = [&] { kernel(arguments...); };
  const void* pointers[] = {as_pointer(arguments)..., nullptr};
  const auto body = [](void* erased) { (*(decltype(closure)*)erased)(); };
  launch({name, kind_of((const void*)kernel), DOCC_NPU_ARCH, blocks, stream, body, &closure, pointers, int(sizeof...(arguments))});
}

}  // namespace docc::npu

#define DOCC_CALLER docc::npu::Line line = docc::npu::Line::here()
#define DOCC_SITE docc::npu::Site{__func__, line.number}
