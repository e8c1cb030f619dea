// Stands in for CUDA's header under the simulator. It has only what docc uses.
#pragma once
#include <docc/sim/host.h>

constexpr int warpSize = 32;

template <class T> T __shfl_sync(unsigned mask, T value, int lane, int width = warpSize) { return docc::sim::shuffled(docc::sim::FROM_LANE, value, lane, width, !~mask); }
template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned by, int width = warpSize) { return docc::sim::shuffled(docc::sim::FROM_BELOW, value, by, width, !~mask); }
template <class T> T __shfl_down_sync(unsigned mask, T value, unsigned by, int width = warpSize) { return docc::sim::shuffled(docc::sim::FROM_ABOVE, value, by, width, !~mask); }
template <class T> T __shfl_xor_sync(unsigned mask, T value, int bits, int width = warpSize) { return docc::sim::shuffled(docc::sim::FROM_XOR, value, bits, width, !~mask); }
inline unsigned __ballot_sync(unsigned mask, int vote) { return docc::sim::exchange(docc::sim::BALLOT, vote != 0, 0, warpSize, !~mask); }
inline void __syncwarp(unsigned mask = ~0u) { docc::sim::exchange(docc::sim::NOTHING, 0, 0, warpSize, !~mask); }

using cudaError_t = docc::sim::Status;
using cudaMemcpyKind = docc::sim::Direction;
using cudaPointerAttributes = docc::sim::PointerAttributes;
using cudaStream_t = void*;

#define cudaErrorMemoryAllocation docc::sim::OUT_OF_MEMORY
#define cudaMemcpyHostToDevice docc::sim::TO_DEVICE
#define cudaMemcpyDeviceToHost docc::sim::TO_HOST
#define cudaMemcpyDeviceToDevice docc::sim::WITHIN_DEVICE
#define cudaDevAttrMultiProcessorCount docc::sim::PROCESSORS
#define cudaGetLastError docc::sim::GetLastError
#define cudaGetErrorString docc::sim::GetErrorString
#define cudaGetDeviceCount docc::sim::GetDeviceCount
#define cudaGetDevice docc::sim::GetDevice
#define cudaSetDevice docc::sim::SetDevice
#define cudaDeviceGetAttribute docc::sim::DeviceGetAttribute
#define cudaPointerGetAttributes docc::sim::PointerGetAttributes
#define cudaMalloc docc::sim::Malloc
#define cudaFree docc::sim::Free
#define cudaMemcpy2D docc::sim::Memcpy2D
#define cudaMemsetAsync docc::sim::MemsetAsync
#define cudaDeviceSynchronize docc::sim::DeviceSynchronize

inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaDeviceSynchronize(); }
inline cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) { return cudaMemcpy2D(to, bytes, from, bytes, bytes, 1, kind); }
