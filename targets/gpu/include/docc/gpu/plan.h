// The host's side of a launch: how many blocks, and the memory that they work in.
#pragma once
#include "atomics.h"

namespace docc::gpu {

using device::Place;

// Counts the blocks that have finished. It lasts for a call, as each launch leaves it at zero.
class BlockCounter {
  device::Memory memory;

 public:
  unsigned* address(Place place) {
    if (!memory) device::fill(memory.allocate(sizeof(unsigned), place), 0, sizeof(unsigned), place);
    return memory.data<unsigned>();
  }
};

// Ask for bins first, then for scratch arrays, and last for totals.
template <int rank>
class Plan {
  // More shared memory for a block would leave too few blocks on a multiprocessor.
  static constexpr int64_t shared_limit = 32 << 10, global_scratch_limit = int64_t(256) << 20;
  static constexpr int blocks_per_processor_with_bins = 4;
  device::Memory scratch_memory, totals_memory;
  int64_t scratch_bytes = 0;

  static int64_t aligned(int64_t bytes) { return (bytes + 15) / 16 * 16; }

 public:
  Grid<rank> grid{};
  unsigned blocks;
  int64_t shared_bytes = 0;

  Plan(const Range (&ranges)[rank], int64_t lanes, int unroll) {
    grid.count = 1;
    grid.team_shift = __builtin_ctz(lanes == 1 || lanes == block_size ? lanes : warp_width);
    bool too_many = false, empty = false;
    for (int axis = 0; axis < rank; ++axis) {
      const auto [start, stop] = ranges[axis];
      int64_t length = 1;
      if (stop <= start) empty = true;
      else too_many |= __builtin_sub_overflow(stop, start, &length) || __builtin_mul_overflow(grid.count, length, &grid.count);
      if (axis && !too_many) grid.lengths[axis] = Divisor(length);
    }
    if (empty) grid.count = 0;
    else if (too_many || grid.count > INT64_MAX / 2) throw ArrayTooLarge();
    blocks = blocks_for(grid.count, (block_size >> grid.team_shift) * unroll);
  }

  explicit operator bool() const { return grid.count; }

  template <class T>
  Bins bins(int64_t count) {
    const unsigned fewer = blocks_for(blocks, 1, blocks_per_processor_with_bins);
    const bool pays = double(grid.count) * (1 << grid.team_shift) >= double(count) * fewer;
    if (count <= 0 || count > (shared_limit - shared_bytes) / int64_t(sizeof(T)) || !pays) return {0, 0};
    const Bins copy{int(count), int(shared_bytes)};
    shared_bytes += aligned(count * sizeof(T));
    blocks = fewer;
    return copy;
  }

  // The offset of an array in each team's scratch.
  template <class T, class... Extents>
  int64_t reserve(Extents... extents) {
    const int64_t shape[] = {extents..., 1}, offset = scratch_bytes;
    double bytes = sizeof(T);
    for (const int64_t extent : shape) bytes *= extent > 0 ? double(extent) : 0;
    if (bytes > 0x1p48) throw OutOfMemory();
    scratch_bytes += aligned(int64_t(bytes));
    return offset;
  }

  Scratch scratch(Place place = Place::here()) {
    const int64_t teams = block_size >> grid.team_shift, per_block = teams * scratch_bytes, offset = shared_bytes;
    if (offset + per_block <= shared_limit) {
      shared_bytes += per_block;
      return {nullptr, scratch_bytes, offset};
    }
    if (blocks > global_scratch_limit / per_block + 1) blocks = unsigned(global_scratch_limit / per_block + 1);
    const int64_t busy = blocks * teams < grid.count ? blocks * teams : grid.count;
    return {(char*)scratch_memory.allocate(busy * scratch_bytes, place), scratch_bytes, 0};
  }

  Totals totals(int bytes, BlockCounter& counter, Place place = Place::here()) {
    char* const memory = (char*)totals_memory.allocate(aligned(bytes) + int64_t(bytes) * blocks, place);
    return {memory, memory + aligned(bytes), counter.address(place)};
  }
};

// The totals of a launch, once it has ended.
template <int bytes>
struct Results {
  char held[bytes];

  explicit Results(const Totals& totals, Place place = Place::here()) { device::download(held, totals.results, bytes, place); }

  template <class T, class Combine>
  void add_to(T& variable, int offset, Combine combine) const {
    T total;
    __builtin_memcpy(&total, held + offset, sizeof total);
    variable = combine(variable, total);
  }
};

}  // namespace docc::gpu
