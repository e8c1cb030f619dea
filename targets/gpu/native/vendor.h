// The device runtime on CUDA's or HIP's. The simulator runs this same code, over its own headers.
#pragma once
#ifdef DOCC_HIP
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#else
#include <cuda_runtime.h>
#define GPU(name) cuda##name
#endif

#include <device/native/library.h>

#include "blas.h"

namespace docc::vendor {

static Failure outcome(GPU(Error_t) status) {
  if (!status) return {};
  (void)GPU(GetLastError)();  // Otherwise the next launch would be blamed.
  return {GPU(GetErrorString)(status), status == GPU(ErrorMemoryAllocation)};
}

Failure count(int& devices) { return outcome(GPU(GetDeviceCount)(&devices)); }
Failure current(int& device) { return outcome(GPU(GetDevice)(&device)); }
Failure select(int device) { return outcome(GPU(SetDevice)(device)); }
Failure allocate(void*& memory, size_t bytes) { return outcome(GPU(Malloc)(&memory, bytes)); }
void release(void* memory) { outcome(GPU(Free)(memory)); }
Failure fill(void* memory, int byte, size_t bytes) { return outcome(GPU(MemsetAsync)(memory, byte, bytes, nullptr)); }

Failure wait(void* stream) {
  return outcome(stream == (void*)-1 ? GPU(DeviceSynchronize)() : GPU(StreamSynchronize)(GPU(Stream_t)(stream)));
}

Failure processors(int device, int& count) {
#ifdef DOCC_HIP
  return outcome(hipDeviceGetAttribute(&count, hipDeviceAttributeMultiprocessorCount, device));
#else
  return outcome(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device));
#endif
}

int holding(const void* address) {
#ifdef DOCC_HIP
  hipPointerAttribute_t found = {};
  return outcome(hipPointerGetAttributes(&found, address)).text || !found.devicePointer ? -1 : found.device;
#else
  cudaPointerAttributes found = {};
  return outcome(cudaPointerGetAttributes(&found, address)).text || !found.devicePointer ? -1 : found.device;
#endif
}

Failure copy_rows(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t row_bytes, size_t rows, docc_direction direction) {
  constexpr GPU(MemcpyKind) kinds[] = {GPU(MemcpyHostToDevice), GPU(MemcpyDeviceToHost), GPU(MemcpyDeviceToDevice)};
  constexpr size_t largest_pitch = INT32_MAX;
  if (to_pitch == row_bytes && from_pitch == row_bytes) row_bytes *= rows, rows = 1;
  if (rows > 1 && to_pitch <= largest_pitch && from_pitch <= largest_pitch) {
    return outcome(GPU(Memcpy2D)(to, to_pitch, from, from_pitch, row_bytes, rows, kinds[direction]));
  }
  Failure failure;
  for (size_t row = 0; row < rows && !failure.text; ++row) {
    failure = outcome(GPU(Memcpy)((char*)to + row * to_pitch, (const char*)from + row * from_pitch, row_bytes, kinds[direction]));
  }
  return failure;
}

#ifdef DOCC_SIMULATED
size_t size_class(size_t bytes) { return bytes; }
void set_idle(void* memory, bool idle) { sim::set_idle(memory, idle); }
#else
size_t size_class(size_t bytes) { return library::rounded_size(bytes); }
void set_idle(void*, bool) {}
#endif

}  // namespace docc::vendor
