// Times the threads of a parallel region.
#pragma once
#include "recorder.h"

extern "C" {
int omp_get_thread_num() noexcept;
int omp_get_max_threads() noexcept;
}

namespace docc::profile {

// Lives on the calling thread, around the region.
class Fork {
  int64_t start = 0;
  int width = 0;

  __attribute__((noinline)) void join() {
    const int64_t end = now(), region = recorder->region();
    const bool is_shown = recorder->has_room(end, width);
    Totals& totals = recorder->here();
    int64_t threads = 0, busy = 0, busiest = 0;
    for (int i = 0; i < width; ++i) {
      Lane& lane = recorder->lanes[i];
      if (lane.begin < start) continue;  // The team was smaller.
      ++threads, busy += lane.end - lane.begin;
      if (lane.end - lane.begin > busiest) busiest = lane.end - lane.begin;
      for (int k = 0; recorder->counts && k < Counters::count; ++k) totals.counters[k] += lane.counted[k], lane.counted[k] = 0;
      if (recorder->level > 1) recorder->add({dispatch, i, region, start, lane.begin, 0});
      if (is_shown) recorder->add({share, i, region, lane.begin, lane.end, 0});
      if (recorder->level > 1) recorder->add({wait, i, region, lane.end, end, 0});
    }
    ++totals.forks, totals.fork_time += end - start, totals.busiest_time += busiest;
    if (threads) totals.mean_busy_time += busy / threads;
    if (threads > totals.threads) totals.threads = threads;
    recorder->is_forked = false;
  }

 public:
  Recorder* recorder = nullptr;

  Fork() {
    if (!current || current->is_forked || !current->lanes.grow(width = omp_get_max_threads())) return;
    (recorder = current)->is_forked = true;
    start = now();
  }
  ~Fork() { if (recorder) join(); }
};

// Lives on each thread of the region, around its work.
class Task {
  Recorder *const recorder, *outer = nullptr;
  const int thread = omp_get_thread_num();

 public:
  explicit Task(const Fork& fork) : recorder(fork.recorder) {
    if (!recorder) return;
    outer = current, current = recorder;
    Lane& lane = recorder->lanes[thread];
    if (thread && recorder->counts) lane.counters.start();  // The caller's run all the time.
    lane.begin = now();
  }
  ~Task() {
    if (!recorder) return;
    Lane& lane = recorder->lanes[thread];
    lane.end = now();
    if (thread && recorder->counts) lane.counters.add_to(lane.counted);
    current = outer;
  }
};

}  // namespace docc::profile
