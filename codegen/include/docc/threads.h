// Sharing the iterations of a map among the threads of an OpenMP region.
#pragma once
#include "memory.h"

extern "C" {
int omp_get_thread_num() noexcept;
int omp_get_num_threads() noexcept;
int omp_get_max_threads() noexcept;
}

namespace docc {

// The part of a range that the calling thread takes.
struct Share {
  int64_t begin, end;

  DOCC_INLINE Share(int64_t start, int64_t stop) {
    const int64_t threads = omp_get_num_threads(), thread = omp_get_thread_num();
    const int64_t count = stop > start ? stop - start : 0, each = count / threads, extra = count % threads;
    begin = start + each * thread + (thread < extra ? thread : extra);
    end = begin + each + (thread < extra);
  }
};

// Hands out a range in small parts, for iterations of unequal cost.
class Queue {
  int64_t next, stop, part;

 public:
  Queue(int64_t start, int64_t stop) : next(start), stop(stop), part((stop - start) / (32 * omp_get_max_threads()) + 1) {}

  DOCC_INLINE bool take(int64_t& begin, int64_t& end) {
    begin = __atomic_fetch_add(&next, part, __ATOMIC_RELAXED);
    end = stop - begin < part ? stop : begin + part;
    return begin < stop;
  }
};

// No exception may leave a parallel region, so a failed allocation is raised after it.
class Failure {
  bool too_large = false, out_of_memory = false;

 public:
  __attribute__((cold, noinline)) void note() noexcept {
    try {
      throw;
    } catch (ArrayTooLarge) {
      __atomic_store_n(&too_large, true, __ATOMIC_RELAXED);
    } catch (...) {
      __atomic_store_n(&out_of_memory, true, __ATOMIC_RELAXED);
    }
  }

  void raise_if_any() const {
    if (too_large) throw ArrayTooLarge();
    if (out_of_memory) throw OutOfMemory();
  }
};

}  // namespace docc
