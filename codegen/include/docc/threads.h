// Sharing the iterations of a map among the threads of an OpenMP region. What runs once for each
// region is kept out of line, as a copy for each map only costs compile time.
#pragma once
#include <asm/unistd.h>

#include "values.h"

extern "C" {
int omp_get_thread_num() noexcept;
int omp_get_num_threads() noexcept;
int omp_get_max_threads() noexcept;
long syscall(long, ...) noexcept;
}

// For a long function that only starts maps. The two passes take superlinear time in it.
// Before version 12, g++ would drop the function's other flags too.
#if defined(__OPTIMIZE__) && !defined(__clang__) && __GNUC__ >= 12
#define DOCC_LIGHTLY_OPTIMISED __attribute__((optimize("O1", "no-tree-dominator-opts", "no-tree-fre")))
#else
#define DOCC_LIGHTLY_OPTIMISED
#endif

namespace docc {

namespace threads {
DOCC_INLINE int64_t share_of(int64_t count) { return (count - 1) / omp_get_max_threads() + 1; }
}

// The part of a range that the calling thread takes.
struct Share {
  int64_t begin, end;

  __attribute__((noinline)) Share(int64_t start, int64_t stop) {
    const int64_t threads = omp_get_num_threads(), thread = omp_get_thread_num();
    const int64_t count = stop > start ? stop - start : 0, each = count / threads, extra = count % threads;
    begin = start + each * thread + (thread < extra ? thread : extra);
    end = begin + each + (thread < extra);
  }
};

// The same for two nested ranges, of which the inner is shared where the outer is too short.
struct NestShare {
  Share outer, inner;

  DOCC_INLINE NestShare(int64_t start, int64_t stop, int64_t inner_start, int64_t inner_stop) : outer(start, stop), inner(inner_start, inner_stop) {
    const int64_t threads = omp_get_num_threads(), count = stop - start;
    if (count >= 8 * threads || count % threads == 0 || count >= inner_stop - inner_start) inner.begin = inner_start, inner.end = inner_stop;
    else outer.begin = start, outer.end = stop;
  }
};

// Hands out a range in small parts, for iterations of unequal cost.
class Queue {
  int64_t next, stop, part;

 public:
  __attribute__((noinline)) Queue(int64_t start, int64_t stop) : next(start), stop(stop), part((stop - start) / (32 * omp_get_max_threads()) + 1) {}

  DOCC_INLINE bool take(int64_t& begin, int64_t& end) {
    begin = __atomic_fetch_add(&next, part, __ATOMIC_RELAXED);
    end = stop - begin < part ? stop : begin + part;
    return begin < stop;
  }
};

// No exception may leave a parallel region, so it is raised after it.
class Failure {
  bool interrupted = false, too_large = false, out_of_memory = false;

 public:
  __attribute__((cold, noinline)) void note() noexcept {
    try {
      throw;
    } catch (Raised) {
      __atomic_store_n(&interrupted, true, __ATOMIC_RELAXED);
    } catch (ArrayTooLarge) {
      __atomic_store_n(&too_large, true, __ATOMIC_RELAXED);
    } catch (...) {
      __atomic_store_n(&out_of_memory, true, __ATOMIC_RELAXED);
    }
  }

  __attribute__((noinline)) void raise_if_any() const {
    if (interrupted) throw Raised{DOCC_HOST_RAISED};
    if (too_large) throw ArrayTooLarge();
    if (out_of_memory) throw OutOfMemory();
  }
};

// Only the calling thread can learn of an interrupt. Where others may work long after it, it waits
// for them here, and not in OpenMP's barrier.
struct Team {
  const docc_host* host;
  bool may_lag;
  bool interrupted = false;
  // Twice the number of other threads that are done, plus one while the caller sleeps.
  int32_t state = 0;

  __attribute__((noinline)) void finish() noexcept { if (may_lag) meet(); }
  __attribute__((noinline)) void raise_if_interrupted() const { if (interrupted) throw Raised{DOCC_HOST_RAISED}; }

 private:
  void meet() noexcept {
    constexpr int futex_wait = 128, futex_wake = 129, spins = 1000;
    const int32_t done = 2 * (omp_get_num_threads() - 1);
    if (omp_get_thread_num()) {
      if (__atomic_add_fetch(&state, 2, __ATOMIC_RELAXED) == done + 1) syscall(__NR_futex, &state, futex_wake, 1);
      return;
    }
    for (int spin = 0; spin < spins; ++spin) {
      if (__atomic_load_n(&state, __ATOMIC_RELAXED) == done) return;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
    const long seconds_and_nanoseconds[] = {0, 20000000};
    for (int32_t seen; (seen = __atomic_or_fetch(&state, 1, __ATOMIC_RELAXED)) <= done;) {
      syscall(__NR_futex, &state, futex_wait, seen, seconds_and_nanoseconds);
      if (host && host->interrupted && host->interrupted(host)) interrupted = true;
    }
  }
};

}  // namespace docc
