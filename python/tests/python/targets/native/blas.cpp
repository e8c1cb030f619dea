// Stands in for cuBLAS, or with DOCC_HIP for rocBLAS, by the definition of gemm.
#include "cases.h"

#include <docc/matrix.h>

#ifdef DOCC_HIP
#define NAMED(nvidia, amd) extern "C" __attribute__((visibility("default"))) int amd
enum { PLAIN = 111, TRANSPOSED };
#else
#define NAMED(nvidia, amd) extern "C" __attribute__((visibility("default"))) int nvidia
enum { PLAIN, TRANSPOSED };
#endif

static int64_t calls, forced_status;
CASE(swap_state) { *(int64_t*)words[0] = calls, calls = 0, forced_status = words[1]; }

template <class T>
__global__ void gemm(int op_a, int op_b, int k, T alpha, const T* a, int lda, const T* b, int ldb, T beta, T* c, int ldc) {
  const int i = blockIdx.x, j = threadIdx.x;
  T sum = {};
  for (int l = 0; l < k; ++l) sum = sum + a[op_a == PLAIN ? i + l * lda : l + i * lda] * b[op_b == PLAIN ? l + j * ldb : j + l * ldb];
  c[i + j * ldc] = beta == T{} ? alpha * sum : alpha * sum + beta * c[i + j * ldc];
}

NAMED(cublasCreate_v2, rocblas_create_handle)(void** handle) { return *handle = &calls, 0; }

#define GEMM(T, nvidia, amd)                                                                                     \
  NAMED(nvidia, amd)(void* handle, int op_a, int op_b, int m, int n, int k, const T* alpha, const T* a, int lda, \
                     const T* b, int ldb, const T* beta, T* c, int ldc) {                                        \
    ++calls;                                                                                                     \
    if (handle != &calls || unsigned(op_a - PLAIN) > 1 || unsigned(op_b - PLAIN) > 1) return 7;                  \
    if (lda < (op_a == PLAIN ? m : k) || ldb < (op_b == PLAIN ? k : n) || ldc < m) return 7;                     \
    docc::sim::launch("gemm", 32, m, n, 0, gemm<T>, op_a, op_b, k, *alpha, a, lda, b, ldb, *beta, c, ldc);       \
    return forced_status;                                                                                        \
  }
GEMM(float, cublasSgemm_v2, rocblas_sgemm)
GEMM(double, cublasDgemm_v2, rocblas_dgemm)
GEMM(docc::complex64, cublasCgemm_v2, rocblas_cgemm)
GEMM(docc::complex128, cublasZgemm_v2, rocblas_zgemm)
