// Letting Python's signal handlers run during a long call. No handler of our own is installed.
#pragma once
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "python_abi.h"

static int64_t milliseconds() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

// Runs the pending handlers, if it is time to and this is the main thread; Python runs them on no other.
static bool a_handler_raises() {
  constexpr int64_t usual_pause = 50, longest_pause = 400;
  static thread_local int64_t due = 0;
  const int64_t now = milliseconds();
  if (now < due) return false;
  due = now + usual_pause;
  if (syscall(SYS_gettid) != getpid()) return false;
  const int state = PyGILState_Ensure();
  const bool raised = PyErr_CheckSignals();
  PyGILState_Release(state);
  // A busy Python thread makes us wait for the GIL. Then ask less often.
  const int64_t after = milliseconds(), pause = usual_pause + 100 * (after - now);
  due = after + (pause < longest_pause ? pause : longest_pause);
  return raised;
}

// While Python shuts down, it ends any other thread that asks for the GIL by unwinding its stack,
// which aborts the process when it reaches compiled code. Such a thread sleeps instead.
template <class Action>
static void with_gil(Action action) {
  pthread_cleanup_push([](void*) { for (;;) pause(); }, nullptr);
  const int state = PyGILState_Ensure();
  action();
  PyGILState_Release(state);
  pthread_cleanup_pop(0);
}
