// The kernel's side of a launch: the loop over the grid, and what the lanes of a team do together.
#pragma once
#include "runtime.h"

// Without the 1, ptxas spills a few registers to fit one more block on a multiprocessor.
#define DOCC_KERNEL static __global__ __launch_bounds__(docc::gpu::block_size, 1)
#define DOCC_IN_KERNEL __device__ __forceinline__

namespace docc::gpu {

constexpr int block_size = 256, warps_per_block = block_size / warp_width;

// NumPy's integers wrap, and nvcc has no -fwrapv. Written out in a lambda, the casts can crash g++ 12.
template <class T> DOCC_SCALAR T plus(T a, T b) { return T(uint64_t(a) + uint64_t(b)); }
template <class T> DOCC_SCALAR T minus(T a, T b) { return T(uint64_t(a) - uint64_t(b)); }
template <class T> DOCC_SCALAR T times(T a, T b) { return T(uint64_t(a) * uint64_t(b)); }

// Room for one value of each warp of the block.
template <class T>
DOCC_IN_KERNEL T* exchange() {
  static_assert(sizeof(T) <= 16);
  __shared__ uint64_t words[2 * warps_per_block];
  return (T*)words;
}

// One thread, one warp or the whole block. All its lanes must call each of these functions.
struct Team {
  int size, lane, place_in_block;

  DOCC_IN_KERNEL explicit Team(int shift) : size(1 << shift), lane(threadIdx.x & (size - 1)), place_in_block(threadIdx.x >> shift) {}

  DOCC_IN_KERNEL bool leads() const { return lane == 0; }

  DOCC_IN_KERNEL void wait() const {
    if (size == block_size) __syncthreads();
    else if (size > 1) sync_warp();
  }

  // Unrolling puts several loads of a thread in flight at once.
  template <int unroll, class Body>
  DOCC_IN_KERNEL void each(int64_t start, int64_t stop, Body body) const {
    if (start >= stop) return;
    int64_t i = start + lane;
    if constexpr (unroll > 1) {
#pragma unroll 1
      for (; i + (unroll - 1) * size < stop; i += unroll * size) {
#pragma unroll
        for (int part = 0; part < unroll; ++part) body(i + part * size);
      }
    }
#pragma unroll 1
    for (; i < stop; i += size) body(i);
  }

  // Every lane gets the same bits.
  template <class T, class Combine>
  DOCC_IN_KERNEL T total(T value, Combine combine) const {
    if (size == 1) return value;
#pragma unroll
    for (int distance = warp_width / 2; distance; distance /= 2) value = combine(value, shuffle_down(value, distance));
    if (size == warp_width) return shuffle(value, 0);
    T* const of_warps = exchange<T>();
    if (lane % warp_width == 0) of_warps[lane / warp_width] = value;
    __syncthreads();
    value = of_warps[0];
#pragma unroll
    for (int warp = 1; warp < warps_per_block; ++warp) value = combine(value, of_warps[warp]);
    __syncthreads();
    return value;
  }

  // Runs each iteration with `carried` as all earlier ones have left it.
  template <class T, class Combine, class Increment, class Body>
  DOCC_IN_KERNEL void scan(int64_t start, int64_t stop, T& carried, T identity, Combine combine, Increment increment, Body body) const {
    for (int64_t first = start; first < stop; first += size) {
      const int64_t i = first + lane;
      T after = carried;
      if (size > 1) carried = advance(after, i < stop ? T(increment(i)) : identity, combine);
      if (i < stop) body(i);
      if (size > 1) carried = after;
    }
  }

 private:
  // Adds the values of all lanes to `running`, and returns it with only those of the earlier lanes.
  template <class T, class Combine>
  DOCC_IN_KERNEL T advance(T& running, T value, Combine combine) const {
    const int in_warp = lane % warp_width;
#pragma unroll
    for (int distance = 1; distance < warp_width; distance *= 2) {
      const T earlier = shuffle_up(value, distance);
      if (in_warp >= distance) value = combine(earlier, value);
    }
    const T earlier = shuffle_up(value, 1);
    T before = running;
    if (size == warp_width) {
      running = combine(running, shuffle(value, warp_width - 1));
    } else {
      T* const of_warps = exchange<T>();
      if (in_warp == warp_width - 1) of_warps[lane / warp_width] = value;
      __syncthreads();
#pragma unroll
      for (int warp = 0; warp < warps_per_block; ++warp) {
        if (warp == lane / warp_width) before = running;
        running = combine(running, of_warps[warp]);
      }
      __syncthreads();
    }
    return in_warp ? combine(before, earlier) : before;
  }
};

DOCC_IN_KERNEL Team whole_block() {
  static_assert(block_size == 1 << 8);
  return Team(8);
}

struct Range { int64_t start, stop; };

// Divides with one multiplication, as a GPU has no integer divider.
struct Divisor {
  uint64_t multiplier;
  int shift;

  Divisor() = default;
  explicit Divisor(int64_t value) : shift(value > 1 ? 64 - __builtin_clzll(value - 1) : 0) {
    multiplier = uint64_t((((unsigned __int128)1 << (63 + shift)) - 1) / uint64_t(value) + 1);
  }

  // Exact for any number that is not negative.
  DOCC_IN_KERNEL int64_t quotient(int64_t number) const {
    return int64_t(uint64_t((unsigned __int128)(uint64_t(number) << 1) * multiplier >> 64) >> shift);
  }
};

// The points of a nest of maps, in order, so that neighbouring threads take neighbouring points.
// The kernel gives the ranges again: the compiler then sees where the offset into a dense array is
// the number of the point, and drops the divisions.
template <int rank>
struct Grid {
  Divisor lengths[rank];
  int64_t count;
  int team_shift;

  // One thread for each point.
  template <int unroll, class Body>
  DOCC_IN_KERNEL void each(const Range (&ranges)[rank], Body body) const {
    constexpr int64_t tile = unroll * block_size;
    int64_t point = blockIdx.x * tile + threadIdx.x;
    if constexpr (unroll > 1) {
#pragma unroll 1
      for (; point + (tile - block_size) < count; point += gridDim.x * tile) {
#pragma unroll
        for (int part = 0; part < unroll; ++part) visit<rank>(ranges, point + part * block_size, body);
      }
    }
#pragma unroll 1
    for (; point < count; point += unroll > 1 ? block_size : gridDim.x * tile) visit<rank>(ranges, point, body);
  }

  // One team for each point.
  template <class Body>
  DOCC_IN_KERNEL void each(const Team& team, const Range (&ranges)[rank], Body body) const {
    const int64_t teams = block_size >> team_shift;
#pragma unroll 1
    for (int64_t point = blockIdx.x * teams + team.place_in_block; point < count; point += gridDim.x * teams) {
      visit<rank>(ranges, point, body);
    }
  }

 private:
  template <int left, class Body, class... Indices>
  DOCC_IN_KERNEL void visit(const Range* ranges, int64_t point, Body& body, Indices... inner) const {
    const Range range = ranges[left - 1];
    if constexpr (left == 1) {
      body(range.start + point, inner...);
    } else {
      const int64_t outer = lengths[left - 1].quotient(point);
      visit<left - 1>(ranges, outer, body, range.start + (point - outer * (range.stop - range.start)), inner...);
    }
  }
};

// The arrays that each team has to itself: in shared memory where they fit.
struct Scratch {
  char* global;
  int64_t bytes_per_team, shared_offset;

  template <class T>
  DOCC_IN_KERNEL T* of(const Team& team, int64_t offset) const {
    if (!global) return (T*)(dynamic_shared() + shared_offset + team.place_in_block * bytes_per_team + offset);
    const int64_t number = int64_t(blockIdx.x) * (block_size / team.size) + team.place_in_block;
    return (T*)(global + number * bytes_per_team + offset);
  }
};

// Reductions over the whole grid. Each block leaves its totals, and the last to finish combines
// them in order, so that one launch is enough and the bits do not depend on timing.
struct Totals {
  char *results, *partials;
  unsigned* finished_blocks;

  template <class T, class Combine>
  DOCC_IN_KERNEL void contribute(int offset, T value, Combine combine) const {
    value = whole_block().total(value, combine);
    if (threadIdx.x == 0) of_blocks<T>(offset)[blockIdx.x] = value;
  }

  DOCC_IN_KERNEL bool is_last_block() const {
    __shared__ bool is_last;
    if (threadIdx.x == 0) {
      __threadfence();
      is_last = atomicAdd(finished_blocks, 1u) == gridDim.x - 1;
      __threadfence();
      if (is_last) *finished_blocks = 0;  // for the next launch
    }
    __syncthreads();
    return is_last;
  }

  template <class T, class Combine>
  DOCC_IN_KERNEL void conclude(int offset, T value, Combine combine) const {
    for (unsigned block = threadIdx.x; block < gridDim.x; block += block_size) {
      value = combine(value, uncached(of_blocks<T>(offset) + block));
    }
    value = whole_block().total(value, combine);
    if (threadIdx.x == 0) *(T*)(results + offset) = value;
  }

 private:
  template <class T>
  DOCC_IN_KERNEL T* of_blocks(int offset) const { return (T*)(partials + int64_t(offset) * gridDim.x); }

  // This multiprocessor's cache may hold the line from before another block wrote to it.
  template <class T>
  static DOCC_IN_KERNEL T uncached(const T* address) {
    T value;
    if constexpr (sizeof(T) < 4) {
      for (unsigned i = 0; i < sizeof(T); ++i) ((char*)&value)[i] = ((const volatile char*)address)[i];
    } else {
      uint32_t words[sizeof(T) / 4];
      for (unsigned i = 0; i < sizeof(T) / 4; ++i) words[i] = ((const volatile uint32_t*)address)[i];
      __builtin_memcpy(&value, words, sizeof value);
    }
    return value;
  }
};

}  // namespace docc::gpu
