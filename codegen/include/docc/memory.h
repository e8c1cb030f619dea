// Buffers: counted references to blocks, and a pool that makes allocation in a loop cheap.
#pragma once
#include "abi.h"
#include "half.h"
#include "profile/hooks.h"
#include "spare.h"

extern "C" {
void* malloc(size_t) noexcept;
void* calloc(size_t, size_t) noexcept;
int posix_memalign(void**, size_t, size_t) noexcept;
}

namespace docc {

struct OutOfMemory {};
struct ArrayTooLarge {};

template <class T>
DOCC_INLINE void prefetch(const T* first, int64_t count) {
  for (int64_t byte = 0; byte < count * int64_t(sizeof(T)); byte += 64) __builtin_prefetch((const void*)(uintptr_t(first) + byte));
}

// A pointer to elements that may be misaligned. Its offsets count bytes.
template <class T>
struct Packed {
  struct __attribute__((packed, may_alias)) Element { T value; };
  char* address;

  DOCC_SCALAR Packed(const void* address = nullptr) : address((char*)address) {}
  DOCC_SCALAR Element& operator[](int64_t offset) const { return *(Element*)(address + offset); }
  DOCC_SCALAR void* operator+(int64_t offset) const { return address + offset; }
};

// Keeps a block alive.
class Buffer {
 public:
  docc_block* block = nullptr;

  Buffer() = default;
  explicit Buffer(docc_block* shared) : block(shared) {
    if (block) __atomic_add_fetch(&block->references, 1, __ATOMIC_RELAXED);
  }
  Buffer(const Buffer& other) : Buffer(other.block) {}
  ~Buffer() { reset(); }

  void operator=(const Buffer& other) {
    Buffer kept(other);
    reset(kept.block);
    kept.block = nullptr;
  }

  // Takes over a reference that the caller holds.
  __attribute__((noinline)) void reset(docc_block* adopted = nullptr) noexcept {
    DOCC_PROFILED(if (block && __atomic_load_n(&block->references, __ATOMIC_ACQUIRE) == 1) profile::hold(block, profile::host, 0);)
    if (block && __atomic_load_n(&block->references, __ATOMIC_ACQUIRE) == 1) block->release(block);
    else docc_release(block);
    block = adopted;
  }
};

inline void free_block(docc_block* block) {
  spare::give(block->memory, block->bytes);
  free(block);
}

// Keeps the last few blocks that one thread let go of, and hands them out again.
class Pool {
  static constexpr int capacity = 16;
  static constexpr size_t small = 4096, roomy = 64 * small, huge = size_t(4) << 20;
  docc_block* idle[capacity];
  int count = 0;
#ifdef DOCC_EXACT_BUFFERS  // A sanitizer must see where each buffer ends, and when.
  static constexpr bool reuses = false;
#else
  static constexpr bool reuses = true;
#endif

  static void take_back(docc_block* block) {
    Pool& pool = *(Pool*)block->keeper;
    if (!reuses || pool.count == capacity) free_block(block);
    else pool.idle[pool.count++] = block;
  }

  docc_block* reuse(size_t bytes) {
    for (int i = count - 1; i >= 0; --i) {
      docc_block* block = idle[i];
      if (block->bytes >= bytes && block->bytes <= 2 * bytes + small) {
        idle[i] = idle[--count];
        return block;
      }
    }
    return nullptr;
  }

  docc_block* fresh(size_t bytes, bool zeroed) {
    // What does not fit goes first, so that idle blocks never raise the peak.
    if (bytes > small || count == capacity) while (count) free_block(idle[--count]);
    // Room to grow, for a temporary that is a little longer in each iteration.
    if (reuses && bytes < roomy) bytes = (bytes | (bytes < small ? 255 : small - 1)) + 1;
    // Threads may share a larger block, and their parts should not meet inside a cache line.
    constexpr size_t unshared = 1024;
    void* memory = spare::take(bytes);
    const bool untouched = !memory && zeroed && bytes >= huge;  // Such pages cost nothing until used.
    if (untouched) memory = calloc(bytes, 1);
    else if (bytes <= unshared) memory = malloc(bytes);
    else if (!memory && posix_memalign(&memory, 64, bytes)) memory = nullptr;
    docc_block* block = memory ? (docc_block*)malloc(sizeof(docc_block)) : nullptr;
    if (!block) {
      free(memory);
      throw OutOfMemory();
    }
#ifdef __linux__
    constexpr int use_huge_pages = 14;
    if (bytes >= huge) madvise((void*)((uintptr_t)memory & ~uintptr_t(4095)), bytes, use_huge_pages);
#endif
    if (zeroed && !untouched) __builtin_memset(memory, 0, bytes);
    *block = {0, memory, bytes, this, take_back};
    return block;
  }

  __attribute__((noinline)) void* allocate(Buffer& buffer, size_t item, const int64_t* shape, int rank, bool zeroed) {
    int64_t bytes = int64_t(item);
    bool empty = false;
    for (int axis = 0; axis < rank; ++axis) {
      if (shape[axis] == 0) empty = true;
      else if (__builtin_mul_overflow(bytes, shape[axis], &bytes)) throw ArrayTooLarge();
    }
    if (empty) bytes = 0;
    DOCC_PROFILED(const profile::Phase phase(profile::allocation, 3, bytes);)
    buffer.reset();
    docc_block* block = reuse(bytes);
    if (!block) block = fresh(bytes, zeroed);
    else if (zeroed) __builtin_memset(block->memory, 0, bytes);
    block->references = 1;
    buffer.block = block;
    DOCC_PROFILED(profile::hold(block, profile::host, bytes);)
    return block->memory;
  }

 public:
  Pool() {}
  Pool(const Pool&) = delete;
  __attribute__((noinline)) ~Pool() { while (count) free_block(idle[--count]); }

  template <class T, class... Extents>
  DOCC_INLINE T* empty(Buffer& buffer, Extents... extents) {
    const int64_t shape[] = {extents..., 0};
    return (T*)allocate(buffer, sizeof(T), shape, sizeof...(extents), false);
  }

  template <class T, class... Extents>
  DOCC_INLINE T* zeros(Buffer& buffer, Extents... extents) {
    const int64_t shape[] = {extents..., 0};
    return (T*)allocate(buffer, sizeof(T), shape, sizeof...(extents), true);
  }

  // Lets a block outlive its pool.
  static void detach(docc_block* block) {
    if (block->release == take_back) {
      block->keeper = nullptr;
      block->release = free_block;
    }
  }
};

}  // namespace docc
