// The host's side of a device program: buffers, copies and errors. All work goes to one stream, in
// order. Whatever fails throws docc::Raised, which Python sees as DeviceError or MemoryError.
// With DOCC_DEVICE_DEBUG each step is waited for, so that an error is reported where it arose.
#pragma once
#include <docc/values.h>

#include "abi.h"
#ifdef DOCC_PROFILE
#include "spans.h"
#endif

#define DOCC_QUOTED(macro) DOCC_QUOTE(macro)
#define DOCC_QUOTE(text) #text

namespace docc::device {

// A place in the generated source. As a default argument, it is that of the caller.
struct Place {
  const char* file;
  int line;
  static Place here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) { return {file, line}; }
};

inline docc_device_thread& thread() { return *docc_device_this_thread(); }

// Names the Python line to which the following steps belong.
inline void at(const char* file, int line) {
  docc_device_thread& self = thread();
  self.file = file;
  self.line = line;
}

[[noreturn]] __attribute__((cold, noinline)) inline void fail(int status, const char* step, Place place) {
  docc_device_thread& self = thread();
  const char* name = __builtin_strrchr(place.file, '/');
  char text[sizeof self.message / 2];
#ifdef DOCC_DEVICE_DEBUG
  constexpr const char* form = "%.700s\nin %.100s, at %.100s:%d";
#else
  constexpr const char* form = "%.700s\nnoticed in %.100s, at %.100s:%d; " DOCC_QUOTED(DOCC_DEBUG_VARIABLE) "=1 finds where it arose";
#endif
  __builtin_snprintf(text, sizeof text, form, self.message, step, name ? name + 1 : place.file, place.line);
  char* escaped = self.message;  // The record holds a template for str.format.
  for (const char* next = text; (*escaped++ = *next); ++next) {
    if (*next == '{' || *next == '}') *escaped++ = *next;
  }
  const char* exception = status == DOCC_DEVICE_OUT_OF_MEMORY ? "builtins:MemoryError" : "docc.errors:DeviceError";
  raise((docc_error*)self.error, exception, self.message, self.file, self.line, 0);
}

inline void check(int status, const char* step, Place place) {
#ifdef DOCC_DEVICE_DEBUG
  if (!status) status = docc_device_wait(nullptr);
#endif
  if (status) fail(status, step, place);
}

// Lives for one call of a program, inside its try block and outside all its Memory.
class Call {
  void* outer_error;  // A host call may run another program.
  int previous_device = -1;

 public:
  explicit Call(docc_error* error, Place place = Place::here()) : outer_error(thread().error) {
    thread().error = error;
    at("", 0);
    if (docc_device_enter(thread().device, &previous_device)) {
      thread().error = outer_error;
      raise(error, "docc.errors:DeviceError", thread().message, "", 0, 0);
    }
  }
  Call(const Call&) = delete;
  ~Call() {
    docc_device_leave(previous_device);
    thread().error = outer_error;
  }
};

// Waits for all steps so far. A program must end with this, or the error of a kernel is lost.
inline void synchronize(Place place = Place::here()) {
  DOCC_PROFILED(const profile::Issue issue(profile::wait);)
  check(docc_device_wait(nullptr), "a wait", place);
}

// A buffer from the pool, aligned to 16 bytes and not initialised. It may be let go while kernels
// that use it are pending.
class Memory {
  void* memory = nullptr;

 public:
  Memory() = default;
  explicit Memory(size_t bytes, Place place = Place::here()) { allocate(bytes, place); }
  Memory(Memory&& other) noexcept : memory(other.release()) {}
  void operator=(Memory&& other) noexcept { reset(other.release()); }
  ~Memory() { reset(); }

  void* allocate(size_t bytes, Place place = Place::here()) {
    reset();
    DOCC_PROFILED(const profile::Phase phase(profile::allocation, 3, bytes);)
    check(docc_device_allocate(bytes, &memory), "an allocation", place);
    DOCC_PROFILED(profile::hold(memory, profile::device, bytes);)
    return memory;
  }
  void reset(void* adopted = nullptr) noexcept {
    DOCC_PROFILED(profile::hold(memory, profile::device, 0);)
    if (memory) docc_device_free(memory);
    memory = adopted;
  }
  void* release() noexcept {
    void* kept = memory;
    memory = nullptr;
    return kept;
  }
  template <class T = char>
  T* data() const { return (T*)memory; }
  explicit operator bool() const { return memory; }
};

// The host's memory may be reused, or read, as soon as these return. They count their bytes.
inline void upload(void* device, const void* host, size_t bytes, Place place = Place::here()) {
  DOCC_PROFILED(const profile::DeviceSpan span(profile::to_device, bytes);)
  check(docc_device_copy(device, host, bytes, DOCC_TO_DEVICE), "a copy to the device", place);
}
inline void download(void* host, const void* device, size_t bytes, Place place = Place::here()) {
  DOCC_PROFILED(const profile::DeviceSpan span(profile::to_host, bytes);)
  check(docc_device_copy(host, device, bytes, DOCC_TO_HOST), "a copy to the host", place);
}
inline void copy(void* to, const void* from, size_t bytes, Place place = Place::here()) {
  DOCC_PROFILED(const profile::DeviceSpan span(profile::within_device, bytes);)
  check(docc_device_copy(to, from, bytes, DOCC_WITHIN_DEVICE), "a copy on the device", place);
}
// Leaves the gaps between rows alone. Neither pitch may be less than row_bytes.
inline void copy_rows(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t row_bytes, size_t rows, docc_direction direction, Place place = Place::here()) {
  DOCC_PROFILED(const profile::DeviceSpan span(profile::Kind(profile::to_device + int(direction)), row_bytes * rows);)
  check(docc_device_copy_rows(to, to_pitch, from, from_pitch, row_bytes, rows, direction), "a copy of rows", place);
}
inline void fill(void* device, int byte, size_t bytes, Place place = Place::here()) {
  DOCC_PROFILED(const profile::DeviceSpan span(profile::within_device, bytes);)
  check(docc_device_fill(device, byte, bytes), "a fill", place);
}

// How many multiprocessors or cores the device has.
inline int processors(Place place = Place::here()) {
  int count;
  check(docc_device_processors(&count), "a query", place);
  return count;
}

// An argument that is on the device already arrives as an ordinary array, whose host memory may be
// written but holds nothing. This gives the device address for an address within it, and null for
// any other. What the host writes to such an array must go up before the call ends, even by raising.
inline void* lent(const void* host) {
  const docc_device_thread& self = thread();
  for (const docc_twin* twin = self.lent; twin != self.lent + self.lent_count; ++twin) {
    if (uintptr_t(host) - uintptr_t(twin->host) < twin->bytes) return twin->device + ((const char*)host - twin->host);
  }
  return nullptr;
}

// If so, a returned buffer whose values are on the device is not downloaded but given to leave_result.
inline bool results_stay() { return thread().results_stay; }

// `memory` holds the values of the returned buffer that starts at `host`, at the same offsets.
inline void leave_result(void* host, size_t bytes, Memory&& memory, Place place = Place::here()) {
  if (const int status = docc_device_leave_result(host, memory.data(), bytes)) fail(status, "a result", place);
  memory.release();
}

}  // namespace docc::device
