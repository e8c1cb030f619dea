// Blocks, the barrier between cores, and printing.
#pragma once
#include "tensors.h"

namespace docc::npu {

template <class T>
Printed printed(T value) {
  static_assert(!__is_same(T, double), "a kernel cannot print a double");
  Printed result;
  if constexpr (__is_same(T, float) || __is_same(T, ::half)) result.kind = Printed::REAL, result.real = float(value);
  else result.kind = T(-1) < T(0) ? Printed::SIGNED : Printed::UNSIGNED, result.integer = value;
  return result;
}
template <class T>
Printed printed(T* value) {
  Printed result;
  result.kind = __is_same(const T, const char) ? Printed::TEXT : Printed::ADDRESS;
  result.address = value;
  return result;
}

}  // namespace docc::npu

namespace AscendC {

inline int64_t GetBlockIdx() { return docc::npu::block_index(); }
inline int64_t GetBlockNum() { return docc::npu::block_count(); }
inline void SyncAll(DOCC_CALLER) { docc::npu::sync_all(DOCC_SITE); }
inline void Trap(DOCC_CALLER) { docc::npu::refuse(DOCC_SITE, "the kernel stopped itself"); }

template <class... Values>
void printf(const char* format, Values... values) {
  const docc::npu::Printed all[] = {docc::npu::printed(values)..., {}};
  docc::npu::print(format, all, sizeof...(values), {"printf", 0});
}

template <class T>
void DumpTensor(const LocalTensor<T>& tensor, uint32_t tag, uint32_t count, DOCC_CALLER) {
  static_assert(!__is_same(T, double), "DumpTensor cannot show a double");
  docc::npu::dump(docc::npu::type_of<T>, &tensor.simulated, nullptr, tag, count, DOCC_SITE);
}
template <class T>
void DumpTensor(const GlobalTensor<T>& tensor, uint32_t tag, uint32_t count, DOCC_CALLER) {
  static_assert(!__is_same(T, double), "DumpTensor cannot show a double");
  docc::npu::dump(docc::npu::type_of<T>, nullptr, &tensor.simulated, tag, count, DOCC_SITE);
}

}  // namespace AscendC

#define ascendc_assert(condition, ...)                                    \
  do {                                                                    \
    if (!(condition)) {                                                   \
      AscendC::printf("" __VA_ARGS__);                                    \
      docc::npu::refuse({"ascendc_assert", __LINE__}, #condition " is false"); \
    }                                                                     \
  } while (false)
