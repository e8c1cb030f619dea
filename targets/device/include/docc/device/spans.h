// Times what a device does. A target that has events defines DOCC_DEVICE_CLOCK before this.
#pragma once
#include <docc/profile/recorder.h>

namespace docc::profile {

// For steps that are over when the host goes on.
struct HostClock {
  int64_t time;
  bool mark() { return time = now(), true; }
  bool wait() { return true; }
  int64_t since(const HostClock& earlier) const { return time - earlier.time; }
  void release() {}
};

#ifndef DOCC_DEVICE_CLOCK
#define DOCC_DEVICE_CLOCK HostClock
#endif

// The marks around a call's steps. They are read in batches, so that the host hardly ever waits.
class DeviceSpans {
  using Clock = DOCC_DEVICE_CLOCK;
  static constexpr int batch = 512;

  Clock origin;
  int64_t origin_time;
  bool is_sound;
  int count;

  void settle(Recorder& recorder) {
    is_sound = is_sound && (!count || pending[count - 1].end.wait());
    if (!is_sound) recorder.head.dropped += count, count = 0;
    for (Pending* span = pending; span != pending + count; ++span) {
      Event& event = span->event;
      event.begin = origin_time + span->begin.since(origin);
      event.end = event.begin + span->end.since(span->begin);
      Totals& totals = recorder.totals[event.region];
      (event.kind == kernel ? totals.kernel_time : totals.copy_time) += event.end - event.begin;
      if (recorder.has_room(event.end, 1)) recorder.add(event);
    }
    count = 0;
  }

  // Ties the device's clock to the host's.
  void align() {
    is_sound = is_sound && origin.mark() && origin.wait();
    origin_time = now();
  }

  static void end(Recorder& recorder) {
    DeviceSpans& self = *(DeviceSpans*)recorder.device_clock;
    self.settle(recorder);
    self.origin.release();
    for (Pending& span : self.pending) span.begin.release(), span.end.release();
    __builtin_free(&self);
    recorder.device_clock = nullptr;
  }

 public:
  struct Pending { Clock begin, end; Event event; } pending[batch];

  static DeviceSpans* of(Recorder& recorder) {
    if (!recorder.device_clock && (recorder.device_clock = __builtin_calloc(1, sizeof(DeviceSpans)))) {
      DeviceSpans& made = *(DeviceSpans*)recorder.device_clock;
      recorder.end_device_clock = end;
      made.is_sound = true;
      made.align();
    }
    return (DeviceSpans*)recorder.device_clock;
  }

  void open(Recorder& recorder, const Event& event) {
    if (count == batch) settle(recorder), align();
    pending[count].event = event;
    is_sound = is_sound && pending[count].begin.mark();
  }

  void close() {
    is_sound = is_sound && pending[count].end.mark();
    ++count;
  }
};

// Lives while the host hands over a step, or waits for the device.
class Issue {
  Recorder* const recorder = current;
  const Phase phase;
  const int64_t begin = now();

 public:
  explicit Issue(Kind kind) : phase(kind, 2) {}
  ~Issue() { if (recorder) recorder->here().issue_time += now() - begin; }
};

// Lives around one step on the device. `value` is a kernel's Python line, or a copy's bytes.
class DeviceSpan {
  Recorder* const recorder = current;
  const Issue issue;
  DeviceSpans* const spans = recorder ? DeviceSpans::of(*recorder) : nullptr;
  const Kind kind;
  const int64_t value;
  bool is_void = false;

 public:
  __attribute__((noinline)) DeviceSpan(Kind kind, int64_t value) : issue(kind == to_host ? wait : dispatch), kind(kind), value(value) {
    if (spans) spans->open(*recorder, {kind, 0, recorder->region(), 0, 0, value});
  }

  __attribute__((noinline)) ~DeviceSpan() {
    current = recorder;  // A simulator poisons the thread-local data of a kernel's library.
    if (!spans || is_void) return;
    spans->close();
    Totals& totals = recorder->here();
    totals.launches += kind == kernel;
    if (kind == to_device) totals.bytes_to_device += value;
    if (kind == to_host) totals.bytes_to_host += value;
  }

  void count_grid(int64_t blocks, int64_t threads_each) const {
    if (recorder) recorder->here().blocks += blocks, recorder->here().device_threads += blocks * threads_each;
  }

  // The step has not taken place after all.
  void cancel() { is_void = true; }
};

}  // namespace docc::profile
