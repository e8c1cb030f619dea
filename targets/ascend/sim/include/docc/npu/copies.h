// Copies between global memory and the Unified Buffer, atomic stores, and the scalar cache.
#pragma once
#include "tensors.h"

namespace AscendC {

// Constructors, as in Ascend C: a list that leaves out a field does not compile.
struct DataCopyParams {
  uint16_t blockCount = 1, blockLen = 0, srcStride = 0, dstStride = 0;

  DataCopyParams() {}
  DataCopyParams(uint16_t rows, uint16_t length, uint16_t source_gap, uint16_t destination_gap)
      : blockCount(rows), blockLen(length), srcStride(source_gap), dstStride(destination_gap) {}
};

struct DataCopyExtParams {
#if DOCC_NPU_ARCH == 3510
  using Gap = int64_t;
#else
  using Gap = uint32_t;
#endif
  uint16_t blockCount = 1;
  uint32_t blockLen = 0;
  Gap srcStride = 0, dstStride = 0;
  uint32_t rsv = 0;

  DataCopyExtParams() {}
  DataCopyExtParams(uint16_t rows, uint32_t bytes, Gap source_gap, Gap destination_gap, uint32_t reserved)
      : blockCount(rows), blockLen(bytes), srcStride(source_gap), dstStride(destination_gap), rsv(reserved) {}
};

template <class T>
struct DataCopyPadExtParams {
  bool isPad = false;
  uint8_t leftPadding = 0, rightPadding = 0;
  T paddingValue = 0;

  DataCopyPadExtParams() {}
  DataCopyPadExtParams(bool fills, uint8_t left, uint8_t right, T value) : isPad(fills), leftPadding(left), rightPadding(right), paddingValue(value) {}
};

}  // namespace AscendC

namespace docc::npu {

template <class T>
constexpr Type copied() {
  static_assert(has<T>(~set_of(BOOL), set_of(BOOL)), "only A5 copies bool; use uint8_t");
  return type_of<T>;
}

template <class T>
Rows padded_rows(const AscendC::DataCopyExtParams& rows, int64_t global_gap, int64_t local_gap, Site site) {
  if (rows.rsv) refuse(site, "rsv must be 0");
  return {copied<T>(), true, rows.blockCount, rows.blockLen, global_gap, local_gap};
}

template <class T>
void begin_atomic(Atomic mode, Site site) {
  static_assert(has<T>(set_of(I8, I16, I32, F16, F32)), "this chip has no atomic store for this type");
  set_atomic(mode, type_of<T>, site);
}

}  // namespace docc::npu

namespace AscendC {

template <class T>
void DataCopy(const LocalTensor<T>& to, const GlobalTensor<T>& from, uint32_t count, DOCC_CALLER) {
  docc::npu::load(to.simulated, from.simulated, {docc::npu::copied<T>(), false, 1, int64_t(count * sizeof(T)), 0, 0}, DOCC_SITE);
}
template <class T>
void DataCopy(const GlobalTensor<T>& to, const LocalTensor<T>& from, uint32_t count, DOCC_CALLER) {
  docc::npu::store(to.simulated, from.simulated, {docc::npu::copied<T>(), false, 1, int64_t(count * sizeof(T)), 0, 0}, DOCC_SITE);
}
template <class T>
void DataCopy(const LocalTensor<T>& to, const LocalTensor<T>& from, uint32_t count, DOCC_CALLER) {
  docc::npu::move(to.simulated, from.simulated, 1, int64_t(count) * docc::npu::size_of(docc::npu::copied<T>()), 0, 0, DOCC_SITE);
}
template <class T>
void DataCopy(const LocalTensor<T>& to, const GlobalTensor<T>& from, const DataCopyParams& rows, DOCC_CALLER) {
  docc::npu::load(to.simulated, from.simulated, {docc::npu::copied<T>(), false, rows.blockCount, rows.blockLen * 32, rows.srcStride * 32, rows.dstStride}, DOCC_SITE);
}
template <class T>
void DataCopy(const GlobalTensor<T>& to, const LocalTensor<T>& from, const DataCopyParams& rows, DOCC_CALLER) {
  docc::npu::store(to.simulated, from.simulated, {docc::npu::copied<T>(), false, rows.blockCount, rows.blockLen * 32, rows.dstStride * 32, rows.srcStride}, DOCC_SITE);
}
template <class T>
void DataCopy(const LocalTensor<T>& to, const LocalTensor<T>& from, const DataCopyParams& rows, DOCC_CALLER) {
  docc::npu::copied<T>();
  docc::npu::move(to.simulated, from.simulated, rows.blockCount, rows.blockLen * 32, rows.srcStride, rows.dstStride, DOCC_SITE);
}

template <class T>
void DataCopyPad(const LocalTensor<T>& to, const GlobalTensor<T>& from, const DataCopyExtParams& shape, const DataCopyPadExtParams<T>& padding, DOCC_CALLER) {
  docc::npu::Rows rows = docc::npu::padded_rows<T>(shape, shape.srcStride, shape.dstStride, DOCC_SITE);
  rows.left = padding.leftPadding * sizeof(T);
  rows.right = padding.rightPadding * sizeof(T);
  rows.filler = padding.isPad ? &padding.paddingValue : nullptr;
  docc::npu::load(to.simulated, from.simulated, rows, DOCC_SITE);
}
template <class T>
void DataCopyPad(const GlobalTensor<T>& to, const LocalTensor<T>& from, const DataCopyExtParams& shape, DOCC_CALLER) {
  docc::npu::store(to.simulated, from.simulated, docc::npu::padded_rows<T>(shape, shape.dstStride, shape.srcStride, DOCC_SITE), DOCC_SITE);
}

template <class T> void SetAtomicAdd(DOCC_CALLER) { docc::npu::begin_atomic<T>(docc::npu::ATOMIC_ADD, DOCC_SITE); }
template <class T> void SetAtomicMax(DOCC_CALLER) { docc::npu::begin_atomic<T>(docc::npu::ATOMIC_MAX, DOCC_SITE); }
template <class T> void SetAtomicMin(DOCC_CALLER) { docc::npu::begin_atomic<T>(docc::npu::ATOMIC_MIN, DOCC_SITE); }
inline void DisableDmaAtomic(DOCC_CALLER) { docc::npu::set_atomic(docc::npu::PLAIN, docc::npu::F32, DOCC_SITE); }
inline void SetAtomicNone(DOCC_CALLER) { DisableDmaAtomic(line); }

enum class CacheLine { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst { CACHELINE_ALL, CACHELINE_OUT };

template <class T, CacheLine lines, DcciDst = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& place, DOCC_CALLER) {
  docc::npu::clean_cache(lines == CacheLine::SINGLE_CACHE_LINE ? &place.simulated : nullptr, DOCC_SITE);
}

}  // namespace AscendC
