// The functions of docc/device/abi.h, for any kind of device. A platform's runtime library includes
// this once, and defines the functions of docc::vendor.
#pragma once
#include <docc/device/abi.h>
#include <stdio.h>
#include <stdlib.h>

#include <algorithm>
#include <map>
#include <mutex>

namespace docc::vendor {

struct Failure {
  const char* text = nullptr;  // null for success
  bool out_of_memory = false;
};

Failure count(int& devices);
Failure current(int& device);
Failure select(int device);
Failure processors(int device, int& count);
int holding(const void* address);
Failure allocate(void*& memory, size_t bytes);
void release(void* memory);
Failure copy_rows(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t row_bytes, size_t rows, docc_direction direction);
Failure fill(void* memory, int byte, size_t bytes);
Failure wait(void* stream);

// The size of the buffer that serves a request. A simulator gives exactly what was asked for.
size_t size_class(size_t bytes);
// Tells that a buffer enters or leaves the pool, so that a simulator can refuse stale pointers.
void set_idle(void* memory, bool idle);

}  // namespace docc::vendor

namespace docc::library {

static thread_local docc_device_thread self;
static thread_local int entered;  // the device that docc_device_enter made current

static int report(vendor::Failure failure) {
  if (!failure.text) return DOCC_DEVICE_OK;
  snprintf(self.message, sizeof self.message, "%s", failure.text);
  return failure.out_of_memory ? DOCC_DEVICE_OUT_OF_MEMORY : DOCC_DEVICE_FAILED;
}

// Eight sizes to each power of two, so that a buffer serves requests within an eighth of it.
inline size_t rounded_size(size_t bytes) {
  const size_t step = std::max<size_t>(512, size_t(1) << (63 - __builtin_clzll(bytes | 1)) >> 3);
  return std::max<size_t>(1, (bytes + step - 1) / step) * step;
}

// All work is on one stream, so an idle buffer can be handed out while kernels still use it.
class Pool {
  struct Shelf {
    std::multimap<size_t, void*> idle;
    size_t used_bytes = 0, idle_bytes = 0, peak_bytes = 0;
  };
  struct Loan { int device; size_t bytes; };

  std::mutex mutex;
  std::map<int, Shelf> shelves;
  std::map<void*, Loan> loans;

  static void clear(Shelf& shelf) {
    for (const auto& [bytes, memory] : shelf.idle) vendor::release(memory);
    shelf.idle.clear();
    shelf.idle_bytes = 0;
  }

 public:
  vendor::Failure allocate(int device, size_t bytes, void*& memory) {
    const std::lock_guard lock(mutex);
    Shelf& shelf = shelves[device];
    if (const auto found = shelf.idle.find(bytes); found != shelf.idle.end()) {
      vendor::set_idle(memory = found->second, false);
      shelf.idle.erase(found);
      shelf.idle_bytes -= bytes;
    } else {
      // Sizes that never come back must not fill the device.
      if (shelf.idle_bytes > 2 * shelf.peak_bytes) clear(shelf);
      vendor::Failure failure = vendor::allocate(memory, bytes);
      if (failure.out_of_memory && !shelf.idle.empty()) {
        clear(shelf);
        failure = vendor::allocate(memory, bytes);
      }
      if (failure.text) return memory = nullptr, failure;
    }
    loans[memory] = {device, bytes};
    shelf.peak_bytes = std::max(shelf.peak_bytes, shelf.used_bytes += bytes);
    return {};
  }

  void take_back(void* memory) {
    const std::lock_guard lock(mutex);
    const auto loan = loans.extract(memory);
    if (!loan) return;
    const auto [device, bytes] = loan.mapped();
    Shelf& shelf = shelves[device];
    vendor::set_idle(memory, true);
    shelf.idle.emplace(bytes, memory);
    shelf.used_bytes -= bytes;
    shelf.idle_bytes += bytes;
  }

  void trim(int device) {
    const std::lock_guard lock(mutex);
    clear(shelves[device]);
    shelves[device].peak_bytes = shelves[device].used_bytes;
  }

  void usage(int device, size_t& used, size_t& idle) {
    const std::lock_guard lock(mutex);
    used = shelves[device].used_bytes;
    idle = shelves[device].idle_bytes;
  }
};

// Never destroyed: arrays may be freed while the process exits.
static Pool& pool = *new Pool;

}  // namespace docc::library

using namespace docc;
using library::report, library::self;

docc_device_thread* docc_device_this_thread() { return &self; }

int docc_device_count(int* count) {
  *count = 0;  // Without a driver, CUDA leaves it unwritten.
  return report(vendor::count(*count));
}

int docc_device_enter(int device, int* previous) {
  if (const int status = report(vendor::current(*previous))) return status;
  if (const int status = report(vendor::select(device))) return status;
  library::entered = device;
  return DOCC_DEVICE_OK;
}

void docc_device_leave(int previous) {
  vendor::wait(nullptr);
  if (previous != library::entered) vendor::select(library::entered = previous);
}

int docc_device_processors(int* count) { return report(vendor::processors(library::entered, *count)); }

int docc_device_holding(const void* address, int* device) {
  *device = vendor::holding(address);
  return DOCC_DEVICE_OK;
}

int docc_device_allocate(size_t bytes, void** memory) {
  *memory = nullptr;
  const vendor::Failure failure = bytes >> 56 ? vendor::Failure{"out of memory", true} : library::pool.allocate(library::entered, vendor::size_class(bytes), *memory);
  if (!failure.out_of_memory) return report(failure);
  snprintf(self.message, sizeof self.message, "unable to allocate %zu bytes on device %d: %s", bytes, library::entered, failure.text);
  return DOCC_DEVICE_OUT_OF_MEMORY;
}

void docc_device_free(void* memory) { library::pool.take_back(memory); }

int docc_device_trim() {
  library::pool.trim(library::entered);
  return DOCC_DEVICE_OK;
}

void docc_device_usage(size_t* used, size_t* idle) { library::pool.usage(library::entered, *used, *idle); }

int docc_device_leave_result(void* host, void* memory, size_t bytes) {
  void* longer = realloc(self.left, (self.left_count + 1) * sizeof(docc_twin));
  if (!longer) return report({"the host is out of memory", true});
  self.left = (docc_twin*)longer;
  self.left[self.left_count++] = {(char*)host, (char*)memory, bytes};
  return DOCC_DEVICE_OK;
}

int docc_device_copy_rows(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t row_bytes, size_t rows, int direction) {
  if (!row_bytes || !rows) return DOCC_DEVICE_OK;
  if (direction == DOCC_TO_DEVICE) self.bytes_to_device += row_bytes * rows;
  if (direction == DOCC_TO_HOST) self.bytes_to_host += row_bytes * rows;
  return report(vendor::copy_rows(to, to_pitch, from, from_pitch, row_bytes, rows, docc_direction(direction)));
}

int docc_device_copy(void* to, const void* from, size_t bytes, int direction) {
  return docc_device_copy_rows(to, bytes, from, bytes, bytes, 1, direction);
}

int docc_device_fill(void* memory, int byte, size_t bytes) {
  return bytes ? report(vendor::fill(memory, byte, bytes)) : DOCC_DEVICE_OK;
}

int docc_device_launched(const char* refusal) {
  self.launches += !refusal;
  return report({refusal});
}

int docc_device_wait(void* stream) { return report(vendor::wait(stream)); }
