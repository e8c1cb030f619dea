// Events under the simulator. Its steps are over when they return, so they read the host's clock:
// they tell how long the simulation took, and nothing about a device.
#pragma once
#include <docc/profile/system.h>

#include "host.h"

using DOCC_GPU(Event_t) = int64_t*;

inline docc::sim::Status DOCC_GPU(EventCreate)(int64_t** event) { return *event = new int64_t(0), docc::sim::SUCCESS; }
inline docc::sim::Status DOCC_GPU(EventDestroy)(int64_t* event) { return delete event, docc::sim::SUCCESS; }
inline docc::sim::Status DOCC_GPU(EventRecord)(int64_t* event, void*) { return *event = docc::profile::now(), docc::sim::SUCCESS; }
inline docc::sim::Status DOCC_GPU(EventSynchronize)(int64_t*) { return docc::sim::SUCCESS; }

inline docc::sim::Status DOCC_GPU(EventElapsedTime)(float* milliseconds, int64_t* begin, int64_t* end) {
  if (!*begin || !*end) return docc::sim::INVALID;
  *milliseconds = float(double(*end - *begin) / 1e6);
  return docc::sim::SUCCESS;
}
