// Counting work, so that a long call asks its host now and then whether to stop.
#pragma once
#include "values.h"

namespace docc {

__attribute__((cold, noinline)) inline void stop_if_interrupted(const docc_host* host) {
  if (host && host->interrupted && host->interrupted(host)) throw Raised{DOCC_HOST_RAISED};
}

struct Meter {
  // About a millisecond of simple operations.
  static constexpr int64_t budget = 1 << 22;
  const docc_host* host;
  int64_t left = budget;

  DOCC_INLINE void count(int64_t work) { left -= work; }

  DOCC_INLINE void poll(int64_t work) {
    if (__builtin_expect((left -= work) < 0, 0)) {
      stop_if_interrupted(host);
      left = budget;
    }
  }
};

// A range in parts that each use up about one budget. Their length is a power of two, so that
// only the last leaves a remainder to scalar code.
template <int step>
class Strip {
  int64_t stop, work;

  DOCC_INLINE void cut() {
    const uint64_t length = Meter::budget >> (63 - __builtin_clzll(work));
    end = uint64_t(step * (stop - begin)) > length ? begin + step * int64_t(length) : stop;
  }

 public:
  int64_t begin, end;

  DOCC_INLINE Strip(int64_t start, int64_t stop, uint64_t each)
      : stop(stop), work(each - 1 < Meter::budget ? each : Meter::budget), begin(start) { cut(); }

  DOCC_INLINE bool remains() const { return step > 0 ? begin < stop : begin > stop; }

  DOCC_INLINE void next(Meter& meter) {
    meter.poll(step * (end - begin) * work);
    begin = end;
    cut();
  }
};

}  // namespace docc
