// The host's side of a vector kernel: how its work is cut, and the buffers that it needs.
#pragma once
#include "tiles.h"

#include <docc/scalar.h>

namespace docc {

// Marks a float32 term that docc, and not the program, has chosen to add up in float64.
inline double widened(float term) { return term; }

}  // namespace docc

namespace docc::ascend {

inline int64_t parts_of(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }

struct Plan {
  Grid grid{};
  int64_t blocks = 0;

  // For a kernel in which each core takes whole points.
  explicit Plan(int64_t points) { share(points); }

  // Small work gets small tiles, so that it still reaches every core.
  Plan(int64_t planes, int64_t rows, int64_t columns, int64_t capacity, bool several_rows) {
    if (planes <= 0 || rows <= 0 || columns <= 0) return;
    constexpr int64_t unit = 256;
    const int64_t each = parts_of(parts_of(planes * rows * columns, vector_cores()), unit) * unit;
    const int64_t size = docc::minimum(each, capacity);
    const int64_t pitch = parts_of(columns, row_alignment) * row_alignment;
    const int64_t tile_rows = several_rows ? docc::maximum<int64_t>(size / pitch, 1) : 1;
    const int64_t width = docc::minimum(size, columns);
    const int64_t down = parts_of(rows, tile_rows), across = parts_of(columns, width);
    grid = {rows, columns, tile_rows, width, down, across, 0};
    share(planes * down * across);
  }

  explicit operator bool() const { return blocks > 0; }

 private:
  void share(int64_t tiles) {
    grid.tiles = tiles;
    blocks = docc::minimum<int64_t>(tiles, vector_cores());
  }
};

// Global memory with `each` elements for every block.
template <class T>
class PerBlock {
  int64_t count;
  device::Memory memory;

 public:
  PerBlock(const Plan& plan, int64_t each) : count(plan.blocks * each), memory(docc::maximum<int64_t>(count, 1) * sizeof(T)) {}
  T* data() const { return memory.data<T>(); }

  // The blocks' totals are combined in their order, so that a result can be repeated.
  template <class Use>
  void each(Use use) const {
    Pool pool;
    Buffer buffer;
    T* const values = pool.empty<T>(buffer, count);
    device::download(values, data(), count * sizeof(T));
    for (int64_t block = 0; block < count; ++block) use(values[block]);
  }
};

}  // namespace docc::ascend
