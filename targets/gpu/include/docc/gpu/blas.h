/* cuBLAS or rocBLAS, which the runtime library loads on first need. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

enum { DOCC_NO_BLAS = -1 };

/* Names the libraries to try, joined by colons. There are none at first. */
void docc_gpu_use_blas(const char* candidates);
/* BLAS's gemm on column-major matrices, for the type 's', 'd', 'c' or 'z'. The scalars are the
   host's. Gives DOCC_NO_BLAS, or a docc_device_status. */
int docc_gpu_gemm(char type, int transpose_a, int transpose_b, int m, int n, int k, const void* alpha, const void* a, int lda, const void* b, int ldb, const void* beta, void* c, int ldc);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
