// A kernel with more live values than a block of 1024 threads has registers for.
#include "cases.h"

__global__ void __launch_bounds__(1024) crowded(volatile double* x) {
  double held[80];
#pragma unroll
  for (int i = 0; i < 80; ++i) held[i] = x[threadIdx.x + i];
#pragma unroll
  for (int i = 0; i < 80; ++i) x[threadIdx.x + i] = held[79 - i];
}
