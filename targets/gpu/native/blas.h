// The two libraries take the same arguments, so neither's headers are needed to build.
#pragma once
#include <ctype.h>
#include <device/native/library.h>
#include <dlfcn.h>
#include <docc/gpu/blas.h>

#include <string>

namespace docc::library {

struct Blas {
  std::mutex mutex;
  std::string untried;
  void* library = nullptr;
  bool is_nvidias = false;
  std::map<int, void*> handles;  // by device; null where none could be made

  void* handle() {
    while (!library && !untried.empty()) {
      const size_t end = std::min(untried.find(':'), untried.size());
      library = dlopen(untried.substr(0, end).c_str(), RTLD_NOW);
      untried.erase(0, end + 1);
      is_nvidias = library && dlsym(library, "cublasCreate_v2");
    }
    if (!library) return nullptr;
    const auto [place, is_new] = handles.try_emplace(entered, nullptr);
    if (is_new) {
      const auto create = (int (*)(void**))dlsym(library, is_nvidias ? "cublasCreate_v2" : "rocblas_create_handle");
      if (!create || create(&place->second)) place->second = nullptr;
    }
    return place->second;
  }
};

static Blas& blas = *new Blas;

}  // namespace docc::library

void docc_gpu_use_blas(const char* candidates) {
  using library::blas;
  const std::lock_guard lock(blas.mutex);
  blas.untried = candidates;
  blas.library = nullptr;
  blas.handles.clear();
}

int docc_gpu_gemm(char type, int transpose_a, int transpose_b, int m, int n, int k, const void* alpha, const void* a, int lda, const void* b, int ldb, const void* beta, void* c, int ldc) {
  using library::blas;
  using Gemm = int (*)(void*, int, int, int, int, int, const void*, const void*, int, const void*, int, const void*, void*, int);
  const std::lock_guard lock(blas.mutex);
  void* const handle = blas.handle();
  char name[32], refusal[64];
  snprintf(name, sizeof name, blas.is_nvidias ? "cublas%cgemm_v2" : "rocblas_%cgemm", blas.is_nvidias ? toupper(type) : type);
  const Gemm gemm = handle ? (Gemm)dlsym(blas.library, name) : nullptr;
  if (!gemm) return DOCC_NO_BLAS;
  const int plain = blas.is_nvidias ? 0 : 111;
  const int status = gemm(handle, plain + transpose_a, plain + transpose_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
  if (status) snprintf(refusal, sizeof refusal, "%s failed with status %d", name, status);
  return docc_device_launched(status ? refusal : nullptr);
}
