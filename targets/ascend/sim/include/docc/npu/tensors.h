// Views of global memory and of the Unified Buffer.
#pragma once
#include "language.h"

namespace AscendC {

enum class TPosition { GM = docc::npu::GM, VECIN = docc::npu::VECIN, VECOUT = docc::npu::VECOUT, VECCALC = docc::npu::VECCALC };
using QuePosition = TPosition;

template <class T>
class GlobalTensor {
 public:
  docc::npu::Global simulated;

  void SetGlobalBuffer(T* start) { simulated = {(char*)start, nullptr}; }
  void SetGlobalBuffer(T* start, uint64_t count) { simulated = {(char*)start, (char*)(start + count)}; }
  GlobalTensor operator[](uint64_t offset) const {
    GlobalTensor later = *this;
    later.simulated.at += offset * sizeof(T);
    return later;
  }
  T GetValue(uint64_t index, DOCC_CALLER) const {
    T value;
    docc::npu::global_value((*this)[index].simulated, &value, sizeof value, false, DOCC_SITE);
    return value;
  }
  void SetValue(uint64_t index, T value, DOCC_CALLER) { docc::npu::global_value((*this)[index].simulated, &value, sizeof value, true, DOCC_SITE); }
};

template <class T>
class LocalTensor {
 public:
  docc::npu::Local simulated;

  LocalTensor operator[](uint32_t offset) const {
    LocalTensor later = *this;
    later.simulated.at += int64_t(offset) * sizeof(T);
    return later;
  }
  template <class U>
  LocalTensor<U> ReinterpretCast() const { return {simulated}; }
  uint32_t GetSize() const { return (simulated.end - simulated.at) / sizeof(T); }
  T GetValue(uint32_t index, DOCC_CALLER) const {
    T value;
    docc::npu::local_value((*this)[index].simulated, &value, sizeof value, false, DOCC_SITE);
    return value;
  }
  void SetValue(uint32_t index, T value, DOCC_CALLER) const { docc::npu::local_value((*this)[index].simulated, &value, sizeof value, true, DOCC_SITE); }
};

}  // namespace AscendC
