// Elements that are not adjacent in global memory travel in a block each.
#pragma once
#include "tiles.h"

namespace docc::ascend {

// From the lowest address up, whichever way they run.
template <class T>
DOCC_ON_CORE void load_spread(const LocalTensor<T>& blocks, __gm__ T* from, const Tiles& at, int64_t stride) {
  const Rows<T> elements{at.columns, 1, block_bytes / int64_t(sizeof(T)), absolute(stride)};
  elements.load(blocks, stride < 0 ? from + (at.columns - 1) * stride : from);
}
template <class T>
DOCC_ON_CORE void store_spread(__gm__ T* to, const LocalTensor<T>& blocks, const Tiles& at, int64_t stride) {
  Rows<T>{at.columns, 1, block_bytes / int64_t(sizeof(T)), stride}.store(to, blocks);
}
template <class T>
DOCC_ON_CORE void pack(const LocalTensor<T>& tile, const LocalTensor<T>& blocks, const Bytes& spare, int32_t count, bool backwards) {
  const auto offsets = as<int32_t>(spare);
  AscendC::CreateVecIndex(offsets, backwards ? 1 - count : 0, count);
  AscendC::PipeBarrier<PIPE_V>();
  AscendC::Muls(offsets, offsets, int32_t(backwards ? -block_bytes : block_bytes), count);
  AscendC::PipeBarrier<PIPE_V>();
  AscendC::Gather(tile, blocks, as<uint32_t>(spare), 0, count);
}
template <class T>
DOCC_ON_CORE void spread(const LocalTensor<T>& blocks, const LocalTensor<T>& tile, int32_t count) {
  AscendC::Brcb(blocks, tile, uint8_t((count + 7) / 8), AscendC::BrcbRepeatParams{1, 8});
}

}  // namespace docc::ascend
