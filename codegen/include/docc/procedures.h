// Recursive functions: the guard on their depth, and the arrays that they return.
#pragma once
#include <pthread.h>

#include "polls.h"

namespace docc {

template <int rank>
struct Returned {
  void* data;
  Buffer buffer;
  bool writeable;
  int64_t shape[rank + 1], strides[rank + 1];
};

// The pool of a procedure ends with its call.
inline const Buffer& outliving(const Buffer& buffer) {
  if (buffer.block) Pool::detach(buffer.block);
  return buffer;
}

// The lowest address that a frame of this thread may have, with room left for host calls.
inline uintptr_t stack_floor() {
  static thread_local uintptr_t floor = 0;
  if (floor) return floor;
  size_t size = 256 << 10;
  uintptr_t low = uintptr_t(__builtin_frame_address(0)) - size;
#ifdef __linux__
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
    void* address;
    if (pthread_attr_getstack(&attributes, &address, &size) == 0) low = uintptr_t(address);
    pthread_attr_destroy(&attributes);
  }
#endif
  return floor = low + (size < (4 << 20) ? size / 4 : 1 << 20);
}

// What all levels of a recursion share.
struct Recursion {
  Meter meter;
  uintptr_t floor = stack_floor();
};

// Levels are counted too, as the C++ compiler may turn a runaway recursion into a loop.
struct Depth {
  Recursion* recursion;
  int64_t levels_left = 1000000;

  DOCC_INLINE Depth deeper(docc_error* error) const {
    if (__builtin_expect(!levels_left || uintptr_t(__builtin_frame_address(0)) < recursion->floor, 0)) {
      raise(error, "builtins:RecursionError", "maximum recursion depth exceeded", "", 0, 0);
    }
    recursion->meter.poll(Meter::budget >> 12);
    return {recursion, levels_left - 1};
  }
};

}  // namespace docc
