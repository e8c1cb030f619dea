// A profile's clock on a GPU: events in the stream, so that the host need not wait for each kernel.
#pragma once
#include <stdint.h>
#ifdef DOCC_SIMULATED
#include <docc/sim/events.h>
#endif

namespace docc::gpu {

// All zeros is one that has not been used.
class EventClock {
  DOCC_GPU(Event_t) event;

  // The next launch must not be blamed. The fault of a kernel stays, and is reported as usual.
  static bool succeeds(int status) {
    if (status) (void)DOCC_GPU(GetLastError)();
    return !status;
  }

 public:
  bool mark() { return (event || succeeds(DOCC_GPU(EventCreate)(&event))) && succeeds(DOCC_GPU(EventRecord)(event, nullptr)); }
  bool wait() { return succeeds(DOCC_GPU(EventSynchronize)(event)); }
  void release() { if (event) succeeds(DOCC_GPU(EventDestroy)(event)); }

  int64_t since(const EventClock& earlier) const {
    float milliseconds = 0;
    succeeds(DOCC_GPU(EventElapsedTime)(&milliseconds, earlier.event, event));
    return int64_t(double(milliseconds) * 1e6);
  }
};

}  // namespace docc::gpu

#define DOCC_DEVICE_CLOCK docc::gpu::EventClock
