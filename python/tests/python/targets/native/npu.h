// What the Ascend C test kernels share.
#pragma once
#include "cases.h"

using namespace AscendC;

template <HardEvent event>
__aicore__ inline void flag() {
  const int32_t id = GetTPipePtr()->FetchEventID(event);
  SetFlag<event>(id);
  WaitFlag<event>(id);
}

template <class T>
__aicore__ inline GlobalTensor<T> global(__gm__ T* start) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(start);
  return tensor;
}

template <class T>
__aicore__ inline void load(const LocalTensor<T>& to, __gm__ T* from, int64_t count) {
  DataCopyPad(to, global(from), {1, uint32_t(count * sizeof(T)), 0, 0, 0}, DataCopyPadExtParams<T>());
}

template <class T>
__aicore__ inline void store(__gm__ T* to, const LocalTensor<T>& from, int64_t count) {
  DataCopyPad(global(to), from, {1, uint32_t(count * sizeof(T)), 0, 0, 0});
}
