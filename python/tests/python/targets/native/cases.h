// CASE(name) { ... } exports a body that runs as a program's does. `words` are its arguments.
#pragma once
#ifdef DOCC_NPU_ARCH
#include <docc/ascend/runtime.h>
#else
#include <docc/gpu/runtime.h>
namespace gpu = docc::gpu;
#endif

using namespace docc::device;

#define CASE(name)                                                                            \
  static void run_##name(const int64_t* words);                                               \
  extern "C" __attribute__((visibility("default"))) int name(const int64_t* words, docc_error* error) { \
    return guarded(run_##name, words, error);                                                 \
  }                                                                                           \
  static void run_##name(const int64_t* words)

__attribute__((noinline)) static int guarded(void (*body)(const int64_t*), const int64_t* words, docc_error* error) {
  try {
    Call call(error);
    body(words);
    synchronize();
  } catch (...) {
    return docc::caught(error);
  }
  return 0;
}

// A copy of a host array on the device.
template <class T>
struct Copy {
  T* host;
  size_t bytes;
  Memory memory;

  __attribute__((noinline)) Copy(int64_t address, int64_t count) : host((T*)address), bytes(count * sizeof(T)), memory(bytes) { upload(*this, host, bytes); }
  operator T*() const { return memory.data<T>(); }
  __attribute__((noinline)) void back() { download(host, *this, bytes); }
};
