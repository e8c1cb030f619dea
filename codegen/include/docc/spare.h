// The last few large blocks that were let go of, kept for the next call. Fresh pages cost a fault
// and a clearing each, which can take longer than filling them.
#pragma once
#include <stddef.h>
#include <stdint.h>

extern "C" {
void free(void*) noexcept;
int madvise(void*, size_t, int) noexcept;
size_t malloc_usable_size(void*) noexcept;

struct docc_spare_blocks {
  void* slots[6];
  size_t bytes, limit;
};

// Each library defines this, and uses the bridge's where there is one. Otherwise the limit is zero.
__attribute__((weak, visibility("default"))) docc_spare_blocks docc_spare_1;
}

namespace docc::spare {

#ifdef DOCC_EXACT_BUFFERS
constexpr size_t smallest = ~size_t(0);
#else
constexpr size_t smallest = size_t(1) << 20;
#endif
// From this size on, the C library would have given a block back to the system.
constexpr size_t reclaimable = size_t(32) << 20;

inline void* remove(void*& slot) {
  void* const memory = __atomic_exchange_n(&slot, nullptr, __ATOMIC_ACQUIRE);
  if (memory) __atomic_sub_fetch(&docc_spare_1.bytes, malloc_usable_size(memory), __ATOMIC_RELAXED);
  return memory;
}

inline void clear() {
  for (void*& slot : docc_spare_1.slots) free(remove(slot));
}

inline void insert(void* memory, size_t bytes) {
  if (__atomic_add_fetch(&docc_spare_1.bytes, bytes, __ATOMIC_RELAXED) <= docc_spare_1.limit) {
    for (void*& slot : docc_spare_1.slots) {
      void* empty = nullptr;
      if (__atomic_compare_exchange_n(&slot, &empty, memory, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) return;
    }
  }
  __atomic_sub_fetch(&docc_spare_1.bytes, bytes, __ATOMIC_RELAXED);
  free(memory);
}

// Frees a block of about this size, or keeps it.
__attribute__((noinline)) inline void give(void* memory, size_t size) {
  if (size < smallest || size > docc_spare_1.limit) return free(memory);
  const size_t bytes = malloc_usable_size(memory);
  if (bytes >= reclaimable) {
    // The system may take these pages whenever it is short. Whole huge pages stay whole.
    constexpr uintptr_t page = uintptr_t(2) << 20;
    constexpr int free_lazily = 8;
    const uintptr_t begin = (uintptr_t(memory) + page - 1) & -page, end = (uintptr_t(memory) + bytes) & -page;
    madvise((void*)begin, end - begin, free_lazily);
  }
  insert(memory, bytes);
}

// A block that fits, or null. In that case all are freed, so that they do not raise the peak.
inline void* take(size_t size) {
  if (size < smallest) return nullptr;
  for (void*& slot : docc_spare_1.slots) {
    if (void* const memory = remove(slot)) {
      const size_t bytes = malloc_usable_size(memory);
      if (size <= bytes && bytes <= size + size / 16) return memory;
      insert(memory, bytes);
    }
  }
  clear();
  return nullptr;
}

}  // namespace docc::spare
