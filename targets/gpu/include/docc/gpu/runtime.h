// Launches and warp operations, spelt once for CUDA and HIP. Include this before docc's other headers.
#pragma once
#ifdef DOCC_HIP
#include <hip/hip_runtime.h>
#define DOCC_GPU(name) hip##name
#else
#include <cuda_runtime.h>
#define DOCC_GPU(name) cuda##name
#endif
#ifdef DOCC_PROFILE
#include "events.h"
#endif
#include <docc/device/runtime.h>

// Launches kernel(arguments...) on the default stream. `grid` and `block` are counts or dim3s, and
// an empty grid is an error. A kernel whose name has a comma in it goes in parentheses.
#define DOCC_LAUNCH(kernel, grid, block, ...) DOCC_LAUNCH_SHARED(kernel, grid, block, 0, ##__VA_ARGS__)
// The same, with `bytes` at docc::gpu::dynamic_shared() for each block.
#define DOCC_LAUNCH_SHARED(kernel, grid, block, bytes, ...) \
  docc::gpu::launch(#kernel, docc::device::Place::here(), kernel, dim3(grid), dim3(block), bytes, ##__VA_ARGS__)

namespace docc::gpu {

constexpr int warp_width = DOCC_WARP_WIDTH;
#if defined(__AMDGCN_WAVEFRONT_SIZE) && defined(__HIP_DEVICE_COMPILE__)
static_assert(__AMDGCN_WAVEFRONT_SIZE == warp_width);
#endif

template <class T> struct Exactly { using Type = T; };

template <class... Parameters>
void launch(const char* name, device::Place place, void (*kernel)(Parameters...), dim3 grid, dim3 block, size_t shared_bytes, typename Exactly<Parameters>::Type... arguments) {
  DOCC_PROFILED(const profile::DeviceSpan span(profile::kernel, device::thread().line);)
  DOCC_PROFILED(span.count_grid(int64_t(grid.x) * grid.y * grid.z, int64_t(block.x) * block.y * block.z);)
#ifdef DOCC_SIMULATED  // The chevrons are not C++.
  sim::launch(name, warp_width, grid, block, shared_bytes, kernel, arguments...);
#else
  kernel<<<grid, block, shared_bytes>>>(arguments...);
#endif
  // Asked here, as each library has its own copy of the CUDA runtime.
  const auto status = DOCC_GPU(GetLastError)();
  device::check(docc_device_launched(status ? DOCC_GPU(GetErrorString)(status) : nullptr), name, place);
}

// Enough blocks for a grid-stride loop over `count` items to fill the device, and at least one.
inline unsigned blocks_for(int64_t count, int64_t per_block, int per_processor = 32) {
  const int64_t wanted = count > 0 ? (count - 1) / per_block + 1 : 1, most = int64_t(device::processors()) * per_processor;
  return unsigned(wanted < most ? wanted : most);
}

__device__ inline char* dynamic_shared() {
#ifdef DOCC_SIMULATED
  return sim::indices.dynamic_shared;
#else
  extern __shared__ __attribute__((aligned(16))) char dynamic_bytes[];
  return dynamic_bytes;
#endif
}

// Every thread of the warp must reach these together. They move any plain type, a word at a time.
#define DOCC_SHUFFLE(name, intrinsic)                                                            \
  template <class T>                                                                             \
  __device__ inline T name(T value, int lane, int width = warp_width) {                          \
    int words[(sizeof(T) + 3) / 4] = {};                                                         \
    __builtin_memcpy(words, &value, sizeof value);                                               \
    _Pragma("unroll") for (unsigned i = 0; i < (sizeof(T) + 3) / 4; ++i) words[i] = intrinsic;   \
    __builtin_memcpy(&value, words, sizeof value);                                               \
    return value;                                                                                \
  }

#ifdef DOCC_HIP
DOCC_SHUFFLE(shuffle, __shfl(words[i], lane, width))
DOCC_SHUFFLE(shuffle_up, __shfl_up(words[i], lane, width))
DOCC_SHUFFLE(shuffle_down, __shfl_down(words[i], lane, width))
DOCC_SHUFFLE(shuffle_xor, __shfl_xor(words[i], lane, width))
__device__ inline uint64_t ballot(bool vote) { return __ballot(vote); }
__device__ inline void sync_warp() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
#else
DOCC_SHUFFLE(shuffle, __shfl_sync(~0u, words[i], lane, width))
DOCC_SHUFFLE(shuffle_up, __shfl_up_sync(~0u, words[i], lane, width))
DOCC_SHUFFLE(shuffle_down, __shfl_down_sync(~0u, words[i], lane, width))
DOCC_SHUFFLE(shuffle_xor, __shfl_xor_sync(~0u, words[i], lane, width))
__device__ inline uint64_t ballot(bool vote) { return __ballot_sync(~0u, vote); }
__device__ inline void sync_warp() { __syncwarp(); }
#endif
#undef DOCC_SHUFFLE

}  // namespace docc::gpu
