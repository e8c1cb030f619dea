// Programs with a planted fault each, which only the simulator may run.
#include "cases.h"

static Memory doubles(int64_t count) {
  Memory memory(count * 8);
  fill(memory.data(), 0, count * 8);
  return memory;
}

__global__ void store(double* x, int64_t index) { x[index] = 1; }
__global__ void load(double* x, int64_t index) { x[0] = x[index]; }
static void launch_store(double* x, int64_t index, dim3 grid = 1, dim3 block = 1) { DOCC_LAUNCH(store, grid, block, x, index); }

CASE(write_at) {
  at("user.py", 7);
  launch_store(doubles(words[0]).data<double>(), words[1]);
  at("user.py", 9);
}
CASE(read_at) {
  Memory x = doubles(words[0]);
  DOCC_LAUNCH(load, 1, 1, x.data<double>(), words[1]);
  download((void*)words[2], x.data(), 8);
}
CASE(misaligned) { launch_store((double*)(doubles(4).data() + 4), 0); }
CASE(after_free) {
  double* stale = doubles(4).data<double>();
  launch_store(stale, 0);
}
CASE(host_pointer) { launch_store((double*)words[0], 0); }
CASE(host_reads_device) { *(double*)words[0] = *doubles(4).data<volatile double>(); }
CASE(shaped) { launch_store(doubles(1).data<double>(), 0, dim3(words[0], words[1], words[2]), dim3(words[3], words[4], words[5])); }
CASE(other_device) {
  Memory x = doubles(1);
  int previous;
  docc_device_enter(1, &previous);
  launch_store(x.data<double>(), 0);
}

CASE(unwritten) {
  doubles(4);  // goes to the pool
  download((void*)words[0], Memory(32).data(), 32);
}
CASE(long_copy) { upload(doubles(4).data(), (void*)words[0], 33); }
CASE(long_fill) { fill(doubles(4).data(), 0, 33); }
CASE(reversed_copy) { download(doubles(4).data(), (void*)words[0], 32); }
CASE(overlapping_copy) {
  Memory x = doubles(4);
  copy(x.data() + 8, x.data(), 16);
}
CASE(short_pitch) { copy_rows(doubles(4).data(), 8, (void*)words[0], 16, 16, 2, DOCC_TO_DEVICE); }

using Kernel = void (*)(double*, int);
static void run_on(Kernel planted, const int64_t* words, int blocks, size_t shared = 0) {
  Copy<double> x(words[0], 256);
  DOCC_LAUNCH_SHARED(planted, blocks, 256, shared, x, int(words[1]));
  x.back();
}
#define KERNEL(name, ...)                                     \
  __global__ void name##_kernel(double* x, int faulty);       \
  CASE(name) { run_on(name##_kernel, words, __VA_ARGS__); }   \
  __global__ void name##_kernel(double* x, int faulty)

KERNEL(missing_barrier, 1) {
  __shared__ double staged[256];
  staged[threadIdx.x] = x[threadIdx.x];
  if (!faulty) __syncthreads();
  x[threadIdx.x] = staged[255 - threadIdx.x];
}
KERNEL(missing_second_barrier, 1) {
  __shared__ double staged[256];
  staged[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = staged[255 - threadIdx.x];
  if (!faulty) __syncthreads();
  staged[threadIdx.x] = -1;
}
KERNEL(missing_warp_barrier, 1, 2048) {
  double* staged = (double*)gpu::dynamic_shared();
  staged[threadIdx.x] = x[threadIdx.x];
  if (!faulty) gpu::sync_warp();
  x[threadIdx.x] = staged[threadIdx.x ^ 1];
}
KERNEL(ordered_blocks, 255) {
  if (threadIdx.x == 0) x[blockIdx.x + 1] = faulty ? x[blockIdx.x] + 1 : blockIdx.x + 1;
}
KERNEL(return_before_barrier, 1) {
  if (faulty && threadIdx.x >= 128) return;
  __syncthreads();
}
KERNEL(different_barriers, 1) {
  if (faulty && threadIdx.x % 2) __syncthreads();
  else __syncthreads();
}
KERNEL(divergent_shuffle, 1) {
  if (!faulty || threadIdx.x % 2) x[threadIdx.x] = gpu::shuffle_down(1.0, 1);
}
KERNEL(shuffle_width, 1) { x[threadIdx.x] = gpu::shuffle_down(1.0, 1, faulty ? 2 * gpu::warp_width : 8); }
KERNEL(shared_overrun, 1) {
  __shared__ volatile double staged[256];
  staged[threadIdx.x + faulty] = 1;
}
KERNEL(dynamic_overrun, 1, 2048) { ((double*)gpu::dynamic_shared())[threadIdx.x + faulty] = 1; }
KERNEL(much_dynamic, 1, 49152 + words[1]) {}
KERNEL(much_static, 1) {
  __shared__ volatile double staged[25][256];
  for (int row = 0; row < 24 + faulty; ++row) staged[row][threadIdx.x] = 1;
}
KERNEL(division, 1) { x[threadIdx.x] = int(threadIdx.x) / (1 - faulty); }

__device__ __attribute__((noinline)) double descend(int depth) {
  volatile double frame[64] = {};
  return depth ? descend(depth - 1) + frame[depth % 64] : 0;
}
KERNEL(stack_overflow, 1) { x[threadIdx.x] = descend(faulty ? 100000 : 10); }

#ifndef DOCC_HIP
KERNEL(partial_mask, 1) { __syncwarp(faulty ? 0xffff : ~0u); }
#endif

// The host's thread-local data lies among the shared memory that is poisoned.
static thread_local volatile int64_t hosts_own;
CASE(host_data) {
  hosts_own = 5;
  launch_store(doubles(1).data<double>(), 0);
  *(int64_t*)words[0] = hosts_own;
}
