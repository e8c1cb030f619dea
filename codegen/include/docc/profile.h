// What a profiled function calls itself: it hands its record to Python, and counts its work.
#pragma once
#include "profile/recorder.h"
#include "values.h"

namespace docc::profile {

struct Call : Recorder {
  const docc_host* const host;
  docc_error* const error;
  const char *const routine, *const description;

  Call(const docc_host* host, docc_error* error, int regions, int level, bool scopes, bool counts, const char* routine, const char* description)
      : Recorder(regions, level, scopes, counts), host(host), error(error), routine(routine), description(description) {
    if (!is_ready) throw OutOfMemory();
  }

  // A caller in C has nobody to take the record.
  __attribute__((noinline)) void finish() {
    stop();
    if (!host || !host->call) return;
    const void* const parts[] = {&head, totals.items, events.items, pipes.items};
    docc_value given[5], received[1];
    Writer writer{given};
    writer.literal(description);
    for (const void* part : parts) writer.scalar(DOCC_PYTHON, DOCC_INT64, int64_t(part));
    call_host(host, error, routine, 5, given, 0, received);
  }
};

// The work of a loop is summed over a few of its iterations: both ends, and the middle of each
// quarter of the rest.
constexpr int64_t most_samples = 6;

inline int64_t samples(int64_t trips) { return trips < most_samples ? trips : most_samples; }

inline int64_t sample(int64_t k, int64_t trips) {
  if (trips <= most_samples || k == 0) return k;
  return k == most_samples - 1 ? trips - 1 : 1 + int64_t((k - 0.5) * double(trips - 2) / (most_samples - 2));
}

// How many iterations one of them stands for.
inline double weight(int64_t k, int64_t trips) {
  return trips <= most_samples || k == 0 || k == most_samples - 1 ? 1 : double(trips - 2) / (most_samples - 2);
}

}  // namespace docc::profile
