// What kernels see of the simulator, in both dialects. It includes next to nothing, to compile quickly.
#pragma once
#include <stddef.h>
#include <stdint.h>

#define __host__
#define __device__
#define __global__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
// Blocks run in turn on the launching thread. Before each, the library's thread-local data is poisoned.
#define __shared__ static thread_local

struct uint3 { unsigned x, y, z; };
struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

namespace docc::sim {

struct Indices {
  uint3 thread, block, block_size, grid_size;
  char* dynamic_shared;
};

enum Exchange { FROM_LANE, FROM_BELOW, FROM_ABOVE, FROM_XOR, BALLOT, NOTHING };

struct Argument {
  const void* bytes;
  size_t size;
  bool is_pointer;
};

struct Launch {
  const char* name;
  int warp_width;
  dim3 grid, block;
  size_t shared_bytes;
  const void* kernel;
  void (*run)(const void* closure);
  const void* closure;
  const Argument* arguments;
  int argument_count;
};

#pragma GCC visibility push(default)
extern __thread Indices indices;
void run(const Launch& launch);
// Gives how many threads voted. A place is a line of the source.
int barrier(bool vote, int place);
uint64_t exchange(Exchange kind, uint64_t value, int lane, int width, bool whole_warp);
#pragma GCC visibility pop

template <class T> constexpr bool is_pointer = false;
template <class T> constexpr bool is_pointer<T*> = true;

template <class... Parameters>
void launch(const char* name, int warp_width, dim3 grid, dim3 block, size_t shared_bytes, void (*kernel)(Parameters...), const Parameters&... values) {
  static_assert((__is_trivially_copyable(Parameters) && ...), "a kernel's arguments are copied as bytes");
  static_assert((sizeof(Parameters) + ... + 0) <= 4096, "a kernel's arguments may take 4096 bytes");
  const auto closure = [=] { kernel(values...); };
  const Argument arguments[] = {{&values, sizeof values, is_pointer<Parameters>}..., {}};
  run({name, warp_width, grid, block, shared_bytes, (const void*)kernel, [](const void* call) { (*decltype(&closure)(call))(); }, &closure, arguments, sizeof...(values)});
}

template <class T>
T shuffled(Exchange kind, T value, int lane, int width, bool whole_warp = true) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8, "a shuffle moves 4 or 8 bytes");
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  bits = exchange(kind, bits, lane, width, whole_warp);
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}

}  // namespace docc::sim

#define threadIdx ((const uint3&)docc::sim::indices.thread)
#define blockIdx ((const uint3&)docc::sim::indices.block)
#define blockDim ((const uint3&)docc::sim::indices.block_size)
#define gridDim ((const uint3&)docc::sim::indices.grid_size)

inline void __syncthreads(int place = __builtin_LINE()) { docc::sim::barrier(false, place); }
inline int __syncthreads_count(int vote, int place = __builtin_LINE()) { return docc::sim::barrier(vote, place); }
inline int __syncthreads_or(int vote, int place = __builtin_LINE()) { return docc::sim::barrier(vote, place) != 0; }
inline int __syncthreads_and(int vote, int place = __builtin_LINE()) { return docc::sim::barrier(!vote, place) == 0; }
inline void __threadfence() { asm volatile("" ::: "memory"); }
inline void __threadfence_block() { __threadfence(); }

// One thread runs at a time, so these need nothing to be atomic. Only the real overloads exist.
#define DOCC_ATOMIC(T, name, updated) \
  inline T name(T* address, T value) { const T old = *address; *address = updated; return old; }
#define DOCC_INTEGER_ATOMICS(T)                         \
  DOCC_ATOMIC(T, atomicAdd, old + value)                \
  DOCC_ATOMIC(T, atomicMin, value < old ? value : old)  \
  DOCC_ATOMIC(T, atomicMax, value > old ? value : old)  \
  DOCC_ATOMIC(T, atomicAnd, old & value)                \
  DOCC_ATOMIC(T, atomicOr, old | value)                 \
  DOCC_ATOMIC(T, atomicXor, old ^ value)                \
  DOCC_ATOMIC(T, atomicExch, value)                     \
  inline T atomicCAS(T* address, T expected, T value) { return atomicExch(address, *address == expected ? value : *address); }
DOCC_INTEGER_ATOMICS(int)
DOCC_INTEGER_ATOMICS(unsigned)
DOCC_INTEGER_ATOMICS(unsigned long long)
DOCC_ATOMIC(int, atomicSub, old - value)
DOCC_ATOMIC(unsigned, atomicSub, old - value)
DOCC_ATOMIC(float, atomicAdd, old + value)
DOCC_ATOMIC(float, atomicExch, value)
DOCC_ATOMIC(double, atomicAdd, old + value)
#undef DOCC_INTEGER_ATOMICS
#undef DOCC_ATOMIC

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __ffsll(long long bits) { return __builtin_ffsll(bits); }
inline int __clz(int bits) { return bits ? __builtin_clz(bits) : 32; }
inline int __clzll(long long bits) { return bits ? __builtin_clzll(bits) : 64; }
template <class T> T __ldg(const T* address) { return *address; }
extern "C" int printf(const char*, ...);
