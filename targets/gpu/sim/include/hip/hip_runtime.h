// Stands in for HIP's header under the simulator. It has only what docc's programs use.
#pragma once
#include <docc/sim/host.h>

constexpr int warpSize = DOCC_WARP_WIDTH;

template <class T> T __shfl(T value, int lane, int width = warpSize) { return docc::sim::shuffled(docc::sim::FROM_LANE, value, lane, width); }
template <class T> T __shfl_up(T value, unsigned by, int width = warpSize) { return docc::sim::shuffled(docc::sim::FROM_BELOW, value, by, width); }
template <class T> T __shfl_down(T value, unsigned by, int width = warpSize) { return docc::sim::shuffled(docc::sim::FROM_ABOVE, value, by, width); }
template <class T> T __shfl_xor(T value, int bits, int width = warpSize) { return docc::sim::shuffled(docc::sim::FROM_XOR, value, bits, width); }
inline unsigned long long __ballot(int vote) { return docc::sim::exchange(docc::sim::BALLOT, vote != 0, 0, warpSize, true); }
inline void __builtin_amdgcn_wave_barrier() { docc::sim::exchange(docc::sim::NOTHING, 0, 0, warpSize, true); }
inline void __builtin_amdgcn_fence(int, const char*) {}

#define hipGetLastError docc::sim::GetLastError
#define hipGetErrorString docc::sim::GetErrorString
