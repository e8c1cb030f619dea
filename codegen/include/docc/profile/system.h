// The clock and the counters of the system. Its headers would claim many of the user's names, so
// the few functions are declared here, under names that cannot clash with them.
#pragma once
#include <asm/unistd.h>
#include <stddef.h>
#include <stdint.h>

extern "C" {
int docc_clock_gettime(int, void*) noexcept __asm__("clock_gettime");
long docc_syscall(long, ...) noexcept __asm__("syscall");
int* docc_errno_location() noexcept __asm__("__errno_location");
}

namespace docc::profile {

// In nanoseconds.
inline int64_t now() {
  constexpr int monotonic = 1;
  int64_t time[2];
  docc_clock_gettime(monotonic, time);
  return time[0] * 1000000000 + time[1];
}

inline int64_t thread_id() { return docc_syscall(__NR_gettid); }

// What one thread does in user mode: cycles, instructions, cache misses, branch misses and page
// faults. The last is the kernel's own count, which needs no hardware. All zeros is a closed set.
struct Counters {
  static constexpr int count = 5;
  int64_t thread, last[count];
  // Why a counter is missing, as an errno.
  int files[count], errors[count];

  // Begins to count for the calling thread.
  void start() {
    if (thread != thread_id()) open();
    int64_t ignored[count] = {};
    add_to(ignored);
  }

  void add_to(int64_t* totals) {
    constexpr int busy = 16;  // A pinned counter that has lost its place reads as empty.
    for (int i = 0; i < count; ++i) {
      int64_t value;
      if (errors[i]) continue;
      if (docc_syscall(__NR_read, files[i], &value, sizeof value) != sizeof value) errors[i] = busy;
      else totals[i] += value - last[i], last[i] = value;
    }
  }

  void close() {
    for (int i = 0; thread && i < count; ++i) {
      if (files[i] >= 0) docc_syscall(__NR_close, files[i]);
    }
    thread = 0;
  }

 private:
  void open() {
    // The first version of perf_event_attr.
    struct Request { uint32_t type, size; uint64_t config, unused[3], flags, more[2]; };
    constexpr uint32_t hardware = 0, software = 1;
    constexpr uint64_t pinned = 1 << 2, exclude_kernel = 1 << 5, exclude_hypervisor = 1 << 6;
    constexpr long close_on_exec = 8;
    constexpr uint32_t events[count][2] = {{hardware, 0}, {hardware, 1}, {hardware, 3}, {hardware, 5}, {software, 2}};
    close();
    thread = thread_id();
    for (int i = 0; i < count; ++i) {
      Request request{events[i][0], sizeof(Request), events[i][1], {}, pinned | exclude_kernel | exclude_hypervisor, {}};
      files[i] = int(docc_syscall(__NR_perf_event_open, &request, 0L, -1L, -1L, close_on_exec));
      if (files[i] < 0) errors[i] = *docc_errno_location();
    }
  }
};

}  // namespace docc::profile
