// What the vector kernels share: their walk through the tiles, copies, and the scalar unit's work.
#pragma once
#include "runtime.h"

#define DOCC_ON_CORE __aicore__ inline

namespace docc::ascend {

using AscendC::HardEvent;
using AscendC::LocalTensor;
using Bytes = LocalTensor<uint8_t>;

constexpr float infinity = __builtin_inff();
constexpr float not_a_number = __builtin_nanf("");
constexpr int64_t block_bytes = 32;
// The rows of a tile are a multiple of this many elements apart, which aligns them for every type.
constexpr int64_t row_alignment = 32;

// A kernel's points, cut into tiles. A tile is a part of one row, or several whole rows.
struct Grid {
  int64_t rows, columns;
  int64_t tile_rows, width;
  int64_t down, across, tiles;
};

template <class T> DOCC_ON_CORE T minimum(T a, T b) { return a < b || a != a ? a : b; }
template <class T> DOCC_ON_CORE T maximum(T a, T b) { return a > b || a != a ? a : b; }
template <class T> DOCC_ON_CORE T absolute(T x) { return x <= T(0) ? T(T(0) - x) : x; }
DOCC_ON_CORE float rounded_to_half(float x) { return static_cast<float>(::half(x)); }
DOCC_ON_CORE int64_t round_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }

template <class T>
DOCC_ON_CORE T floor_divide(T a, T b) {
  if (b == 0 || b == -1) return T(uint64_t(a) * uint64_t(b));
  return T(a / b - (a % b != 0 && (a < 0) != (b < 0)));
}
template <class T>
DOCC_ON_CORE T remainder(T a, T b) {
  return b == 0 ? T(0) : T(uint64_t(a) - uint64_t(floor_divide(a, b)) * uint64_t(b));
}

// A sum that keeps what rounding loses, since a core may add up millions of terms.
class Sum {
  float total = -0.0f, lost = 0.0f;

 public:
  DOCC_ON_CORE void operator=(float start) { total = start, lost = 0.0f; }
  DOCC_ON_CORE void operator+=(float term) {
    const float next = total + term;
    lost += absolute(total) < absolute(term) ? (term - next) + total : (total - next) + term;
    total = next;
  }
  DOCC_ON_CORE float value() const { return lost != 0.0f && absolute(total) < infinity ? total + lost : total; }
};

// This core's part of some items. The parts differ by at most one.
struct Share {
  int64_t begin, end;

  DOCC_ON_CORE explicit Share(int64_t items) {
    const int64_t core = AscendC::GetBlockIdx(), cores = AscendC::GetBlockNum();
    begin = core * (items / cores) + minimum(core, items % cores);
    end = begin + items / cores + (core < items % cores);
  }
};

class Tiles {
  Grid grid;
  int64_t begin, end, index;
  // Lanes are folded after this many tiles, so that a float sum stays accurate and a count exact.
  static constexpr int64_t batch = 128;

 public:
  // Where the tile starts. `plane` counts through all axes outside the rows.
  int64_t plane = 0, row = 0, column = 0;
  int64_t rows = 0, columns = 0;
  // The elements that an instruction covers; and as many in whole repeats, for a comparison.
  int32_t count = 0, padded = 0;

  // This core's share of a grid.
  DOCC_ON_CORE explicit Tiles(const Grid& whole) : grid(whole) {
    const Share share(whole.tiles);
    begin = share.begin, end = share.end, index = begin - 1;
  }
  // All of one row.
  DOCC_ON_CORE Tiles(int64_t length, int64_t capacity) : begin(0), index(-1) {
    end = length > 0 ? (length + capacity - 1) / capacity : 0;
    grid = Grid{1, length, 1, minimum(length, capacity), 1, end, end};
  }

  DOCC_ON_CORE bool next() {
    if (++index >= end) return false;
    column = index % grid.across * grid.width;
    row = index / grid.across % grid.down * grid.tile_rows;
    plane = index / grid.across / grid.down;
    columns = minimum(grid.width, grid.columns - column);
    rows = minimum(grid.tile_rows, grid.rows - row);
    count = int32_t((rows - 1) * pitch() + columns);
    padded = int32_t(round_up(count, 128));
    return true;
  }

  DOCC_ON_CORE int64_t pitch() const { return round_up(columns, row_alignment); }
  DOCC_ON_CORE int32_t lanes() const { return int32_t(grid.width); }
  DOCC_ON_CORE bool starts_batch() const { return (index - begin) % batch == 0; }
  DOCC_ON_CORE bool ends_batch() const { return (index - begin) % batch == batch - 1 || index == end - 1; }
};

template <class T>
DOCC_ON_CORE LocalTensor<T> part(const Bytes& buffer, int64_t offset) {
  return buffer[uint32_t(offset)].template ReinterpretCast<T>();
}
template <class To, class T>
DOCC_ON_CORE LocalTensor<To> as(const LocalTensor<T>& tile) {
  return tile.template ReinterpretCast<To>();
}
template <class T>
DOCC_ON_CORE AscendC::GlobalTensor<T> global(__gm__ T* address) {
  AscendC::GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(address);
  return tensor;
}

// Makes the second pipe of the event wait for what the first has been given.
template <HardEvent event>
DOCC_ON_CORE void wait() {
  const auto id = GetTPipePtr()->FetchEventID(event);
  AscendC::SetFlag<event>(id);
  AscendC::WaitFlag<event>(id);
}

// Rows of `columns` elements, `pitch` apart in the Unified Buffer and `stride` in global memory.
// One instruction moves them all, unless they overlap, run backwards or are too far apart.
template <class T>
struct Rows {
  int64_t rows, columns, pitch, stride;

  DOCC_ON_CORE int64_t gap() const { return (stride - columns) * int64_t(sizeof(T)); }
  DOCC_ON_CORE int64_t at_once() const { return rows > 1 && 0 <= gap() && gap() <= 0xffffffff ? rows : 1; }

  DOCC_ON_CORE AscendC::DataCopyExtParams parameters(bool loading) const {
    const int64_t bytes = columns * int64_t(sizeof(T));
    const uint32_t outside = at_once() > 1 ? uint32_t(gap()) : 0;
    const uint32_t inside = uint32_t((pitch * int64_t(sizeof(T)) - bytes) / block_bytes);
    return {uint16_t(at_once()), uint32_t(bytes), loading ? outside : inside, loading ? inside : outside, 0};
  }
  DOCC_ON_CORE void load(const LocalTensor<T>& tile, __gm__ T* from) const {
    const AscendC::DataCopyPadExtParams<T> unpadded{false, 0, 0, T(0)};
    for (int64_t row = 0; row < rows; row += at_once()) {
      AscendC::DataCopyPad(tile[uint32_t(row * pitch)], global(from + row * stride), parameters(true), unpadded);
    }
  }
  DOCC_ON_CORE void store(__gm__ T* to, const LocalTensor<T>& tile) const {
    for (int64_t row = 0; row < rows; row += at_once()) {
      AscendC::DataCopyPad(global(to + row * stride), tile[uint32_t(row * pitch)], parameters(false));
    }
  }
};

template <class T>
DOCC_ON_CORE void load(const LocalTensor<T>& tile, __gm__ T* from, const Tiles& at, int64_t row_stride = 0) {
  Rows<T>{at.rows, at.columns, at.pitch(), row_stride}.load(tile, from);
}
template <class T>
DOCC_ON_CORE void store(__gm__ T* to, const LocalTensor<T>& tile, const Tiles& at, int64_t row_stride = 0) {
  Rows<T>{at.rows, at.columns, at.pitch(), row_stride}.store(to, tile);
}

// Hands the result of a vector instruction to the scalar unit.
template <class T>
DOCC_ON_CORE T first(const LocalTensor<T>& tile) {
  wait<HardEvent::V_S>();
  const T value = tile.GetValue(0);
  wait<HardEvent::S_V>();
  return value;
}

#define DOCC_FOLD(name, Instruction)                                                      \
  template <class T>                                                                      \
  DOCC_ON_CORE T name(const LocalTensor<T>& lanes, const Bytes& spare, int32_t count) {   \
    AscendC::PipeBarrier<PIPE_V>();                                                       \
    AscendC::Instruction(as<T>(spare), lanes, part<T>(spare, block_bytes), count);        \
    return first(as<T>(spare));                                                           \
  }
DOCC_FOLD(sum_of, ReduceSum)
DOCC_FOLD(largest_of, ReduceMax)
DOCC_FOLD(smallest_of, ReduceMin)
#undef DOCC_FOLD

// Single elements that go through copies, because the scalar unit's cache is not coherent.
class Cell {
  AscendC::TBuf<AscendC::TPosition::VECIN> incoming;
  AscendC::TBuf<AscendC::TPosition::VECOUT> outgoing;

 public:
  DOCC_ON_CORE explicit Cell(AscendC::TPipe& pipe) {
    pipe.InitBuffer(incoming, block_bytes);
    pipe.InitBuffer(outgoing, block_bytes);
  }
  template <class T>
  DOCC_ON_CORE T read(__gm__ T* from) {
    Rows<T>{1, 1, 1, 0}.load(incoming.Get<T>(), from);
    wait<HardEvent::MTE2_S>();
    const T value = incoming.Get<T>().GetValue(0);
    wait<HardEvent::S_MTE2>();
    return value;
  }
  template <class T>
  DOCC_ON_CORE void write(__gm__ T* to, T value) {
    outgoing.Get<T>().SetValue(0, value);
    wait<HardEvent::S_MTE3>();
    Rows<T>{1, 1, 1, 0}.store(to, outgoing.Get<T>());
    wait<HardEvent::MTE3_S>();
  }
};

}  // namespace docc::ascend

namespace npu = docc::ascend;
