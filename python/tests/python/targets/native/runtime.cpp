// Correct programs, for the simulator and for hardware.
#include "cases.h"

__global__ void add_indices(int64_t* out) {
  const int64_t block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int64_t thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const int64_t flat = block * blockDim.x * blockDim.y * blockDim.z + thread;
  out[flat] += flat;
}
CASE(indices) {
  Copy<int64_t> out(words[0], 24 * 105);
  DOCC_LAUNCH(add_indices, dim3(4, 3, 2), dim3(5, 7, 3), out);
  out.back();
}

__global__ void shuffle_all(double* out, int width) {
  const double own = threadIdx.x;
  double* row = out + 5 * threadIdx.x;
  row[0] = gpu::shuffle(own, 3, width);
  row[1] = gpu::shuffle_up(own, 2, width);
  row[2] = gpu::shuffle_down(own, 2, width);
  row[3] = gpu::shuffle_xor(own, 5, width);
  row[4] = __popcll(gpu::ballot(threadIdx.x % 3 == 0));
}
CASE(shuffles) {
  Copy<double> out(words[0], 5 * 128);
  DOCC_LAUNCH(shuffle_all, 1, 128, out, int(words[1]));
  out.back();
}
CASE(warp_width) { *(int64_t*)words[0] = gpu::warp_width; }

template <class T>
__device__ T block_sum(T value) {
  __shared__ T partial[32];
  for (int by = gpu::warp_width / 2; by; by /= 2) value += gpu::shuffle_down(value, by);
  if (threadIdx.x % gpu::warp_width == 0) partial[threadIdx.x / gpu::warp_width] = value;
  __syncthreads();
  T total = 0;
  for (unsigned warp = 0; warp < blockDim.x / gpu::warp_width; ++warp) total += partial[warp];
  return total;
}
__global__ void sum_all(const double* x, int64_t count, double* total) {
  double sum = 0;
  for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) sum += x[i];
  sum = block_sum(sum);
  if (threadIdx.x == 0) atomicAdd(total, sum);
}
CASE(total) {
  Copy<double> x(words[0], words[1]);
  Memory total(8);
  fill(total.data(), 0, 8);
  DOCC_LAUNCH(sum_all, gpu::blocks_for(words[1], 1024, 2), 1024, x, words[1], total.data<double>());
  download((void*)words[2], total.data(), 8);
}

__global__ void reverse_warps(double* x) {
  double* staged = (double*)gpu::dynamic_shared();
  staged[threadIdx.x] = x[threadIdx.x];
  gpu::sync_warp();
  x[threadIdx.x] = staged[threadIdx.x ^ (gpu::warp_width - 1)];
}
CASE(dynamic_shared) {
  Copy<double> x(words[0], 256);
  DOCC_LAUNCH_SHARED(reverse_warps, 1, 256, 256 * 8, x);
  x.back();
}

__global__ void through_table(double** table) { table[0][threadIdx.x] += 1; }
CASE(pointer_in_memory) {
  Copy<double> x(words[0], 8);
  double* address = x;
  Copy<double*> table(int64_t(&address), 1);
  DOCC_LAUNCH(through_table, 1, 8, table);
  x.back();
}

// The first three columns of a 4 x 5 matrix go up, across and back into the last three.
CASE(rows) {
  Memory first(96), second(96);
  copy_rows(first.data(), 24, (void*)words[0], 40, 24, 4, DOCC_TO_DEVICE);
  copy(second.data(), first.data(), 96);
  copy_rows((double*)words[0] + 2, 40, second.data(), 24, 24, 4, DOCC_TO_HOST);
}

CASE(allocate) { *(void**)words[1] = Memory(words[0]).data(); }
