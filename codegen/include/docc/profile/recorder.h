// The profile of one call: totals for each region, and events for the timeline.
// docc/runtime/profiling/records.py reads Head, Totals, Event and Pipe, field by field.
#pragma once
#include "system.h"

namespace docc::profile {

enum Kind : int64_t { region, share, dispatch, wait, allocation, routine, kernel, to_device, to_host, within_device, vector_core, cube_core };
enum Side { host, device };

struct Head { int64_t events, dropped, pipes, thread, counter_errors[Counters::count]; };
struct Event { int64_t kind, lane, region, begin, end, value; };
// What a simulator has counted for one pipe of one core, in all launches of a region.
struct Pipe { int64_t region, kind, core; char name[8]; int64_t instructions, bytes; };

// Times are nanoseconds. The time and the memory include the regions inside; the rest does not.
struct Totals {
  int64_t visits, time;
  int64_t untimed;  // spent in passes of its loop whose regions were not timed
  int64_t bytes, flops, uncounted;
  int64_t forks, threads, fork_time, busiest_time, mean_busy_time;
  int64_t launches, blocks, device_threads, kernel_time, copy_time, bytes_to_device, bytes_to_host;
  int64_t issue_time;  // that the host spends on handing steps to a device, and on waiting for it
  struct { int64_t begin, peak, end; } memory[2];
  int64_t counters[Counters::count];
};

// A list that stays as it is when memory runs out, as a profile must not fail the call.
template <class T>
struct List {
  T* items = nullptr;
  int64_t count = 0, capacity = 0;

  List() = default;
  List(const List&) = delete;
  ~List() { __builtin_free(items); }

  T& operator[](int64_t place) const { return items[place]; }

  // The new items are zero.
  bool grow(int64_t wanted) {
    if (wanted <= count) return true;
    if (wanted > capacity) {
      void* longer = __builtin_realloc(items, 2 * wanted * sizeof(T));
      if (!longer) return false;
      items = (T*)longer, capacity = 2 * wanted;
    }
    __builtin_memset((void*)(items + count), 0, (wanted - count) * sizeof(T));
    count = wanted;
    return true;
  }

  bool add(const T& item) { return grow(count + 1) && (items[count - 1] = item, true); }
};

// The buffers that a call has made and still holds. Any of its threads may change them.
class Ledger {
  struct Entry { const void* buffer; Side side; int64_t bytes; };
  List<Entry> entries;
  bool locked = false;

 public:
  int64_t live[2] = {}, peak[2] = {};

  // Zero bytes end the entry.
  __attribute__((noinline)) void set(const void* buffer, Side side, int64_t bytes) {
    while (__atomic_test_and_set(&locked, __ATOMIC_ACQUIRE)) docc_syscall(__NR_sched_yield);
    for (int64_t i = entries.count - 1; i >= 0; --i) {
      if (entries[i].buffer != buffer || entries[i].side != side) continue;
      live[side] -= entries[i].bytes;
      entries[i] = entries[--entries.count];
      break;
    }
    if (bytes && entries.add({buffer, side, bytes})) live[side] += bytes;
    if (live[side] > peak[side]) peak[side] = live[side];
    __atomic_clear(&locked, __ATOMIC_RELEASE);
  }
};

// What one thread of a parallel loop writes. No two lanes' times share a cache line.
struct Lane {
  int64_t begin, end, counted[Counters::count];
  Counters counters;
};

class Recorder;
inline thread_local Recorder* current;

// Entering a region leaves all that are as deep or deeper, so a jump needs no probe of its own.
// Region 0, at depth 0, is the call.
class Recorder {
  static constexpr int all_depths = 1 << 30;
  static constexpr int64_t most_events = 1 << 16;
  // A probe takes some tens of nanoseconds. At the first level a loop may have this many, and then
  // one in each period; its other passes are not timed.
  static constexpr int64_t free_probes = 384, probe_period = 8000, longest_stride = 1 << 14;
  static constexpr int64_t free_events = 2048, event_period = 8000;

  struct Visit { int64_t region, begin; };
  struct Budget { int64_t probes, stride; };

  Recorder* const outer = current;
  List<Visit> open;
  List<Budget> budgets;
  int depth = 0, deepest_timed = all_depths;
  int64_t passes_to_skip = 0, untimed_since = 0;

 public:
  const int level;
  const bool scopes, counts;
  bool is_ready, is_forked = false;
  Head head = {};
  List<Totals> totals;
  List<Event> events;
  List<Pipe> pipes;
  List<Lane> lanes;
  Ledger ledger;
  // A device's clock, and what adds its pending spans and lets it go.
  void* device_clock = nullptr;
  void (*end_device_clock)(Recorder&) = nullptr;

  __attribute__((noinline)) Recorder(int regions, int level, bool scopes, bool counts) : level(level), scopes(scopes), counts(counts) {
    is_ready = totals.grow(regions) && open.grow(regions) && budgets.grow(regions) && lanes.grow(1);
    if (!is_ready) return;
    current = this;
    head.thread = thread_id();
    if (counts) lanes[0].counters.start();
    begin(0, now());
  }
  Recorder(const Recorder&) = delete;
  __attribute__((noinline)) ~Recorder() {
    if (device_clock) end_device_clock(*this);
    for (int64_t i = 0; i < lanes.count; ++i) lanes[i].counters.close();
    current = outer;
  }

  int64_t region() const { return open[depth].region; }
  Totals& here() const { return totals[region()]; }

  __attribute__((always_inline)) bool times(int wanted) const { return __builtin_expect(wanted <= deepest_timed, 0); }
  __attribute__((always_inline)) void enter(int region, int at) { if (times(at)) switch_to(region, at); }
  // Goes on with a region after those inside it.
  __attribute__((always_inline)) void resume(int at) { if (times(at)) leave_to(at); }
  // Begins a pass of the loop of the region at this depth.
  __attribute__((always_inline)) void pass(int at) {
    if (times(at) && __builtin_expect(at < deepest_timed || --passes_to_skip <= 0, 0)) decide(at);
  }

  void count(double bytes, double flops) { here().bytes += int64_t(bytes + 0.5), here().flops += int64_t(flops + 0.5); }
  void uncounted() { here().uncounted = 1; }

  // Whether the timeline takes more than the regions just now.
  bool has_room(int64_t time, int64_t wanted) {
    if (level != 1 || events.count < free_events + (time - open[0].begin) / event_period) return true;
    head.dropped += wanted;
    return false;
  }

  __attribute__((noinline)) void add(const Event& event, bool is_outermost = false) {
    if (level && !((events.count < most_events || is_outermost) && events.add(event))) ++head.dropped;
  }

  __attribute__((noinline)) void stop() {
    leave_to(-1);
    depth = 0;
    current = outer;
    if (device_clock) end_device_clock(*this);
    head.events = events.count, head.pipes = pipes.count;
    for (int64_t lane = 0; lane < lanes.count; ++lane) {
      for (int i = 0; i < Counters::count; ++i) {
        if (const int error = lanes[lane].counters.errors[i]) head.counter_errors[i] = error;
      }
    }
  }

 private:
  void begin(int region, int64_t time) {
    open[depth] = {region, time};
    Totals& its = here();
    if (!its.visits++) its.memory[host].begin = ledger.live[host], its.memory[device].begin = ledger.live[device];
  }

  __attribute__((noinline)) int64_t leave_to(int kept) {
    const int64_t time = now();
    if (deepest_timed != all_depths) here().untimed += time - untimed_since;
    deepest_timed = all_depths;
    if (counts) lanes[0].counters.add_to(here().counters);
    for (int side = host; scopes && side <= device; ++side) {
      for (int at = 0; at <= depth; ++at) {
        auto& memory = totals[open[at].region].memory[side];
        if (ledger.peak[side] > memory.peak) memory.peak = ledger.peak[side];
        memory.end = ledger.live[side];
      }
      ledger.peak[side] = ledger.live[side];
    }
    for (; depth > kept; --depth) {
      here().time += time - open[depth].begin;
      add({Kind::region, 0, region(), open[depth].begin, time, 0}, depth <= 1);
    }
    return time;
  }

  __attribute__((noinline)) void switch_to(int entered, int at) {
    const int64_t time = leave_to(at - 1);
    ++budgets[region()].probes;
    ++depth;
    begin(entered, time);
  }

  __attribute__((noinline)) void decide(int at) {
    if (level > 1 || scopes || counts) return;
    const int64_t time = leave_to(at), spent = here().time + time - open[depth].begin;
    Budget& budget = budgets[region()];
    if (++budget.probes <= free_probes + spent / probe_period) {
      budget.stride /= 4;
      return;
    }
    if (budget.stride < longest_stride) budget.stride = 2 * budget.stride + 1;
    deepest_timed = at, passes_to_skip = budget.stride, untimed_since = time;
  }
};

// Notes the size of a buffer; zero once it is let go.
inline void hold(const void* buffer, Side side, int64_t bytes) {
  if (buffer && current && current->scopes) current->ledger.set(buffer, side, bytes);
}

// A phase of the calling thread, which the timeline shows from some level on.
class Phase {
  Recorder* const recorder;
  Event event;

 public:
  Phase(Kind kind, int level, int64_t value = 0) : recorder(current && current->level >= level && !current->is_forked ? current : nullptr) {
    if (recorder) event = {kind, 0, recorder->region(), now(), 0, value};
  }
  ~Phase() { if (recorder) event.end = now(), recorder->add(event); }
};

}  // namespace docc::profile
