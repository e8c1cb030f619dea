// Running a launch. Each block is a fiber, and runs alone until it ends or reaches SyncAll.
#pragma once
#include <sys/syscall.h>

#include "global_memory.h"

namespace docc::npu {

int64_t block_index() { return Call({"GetBlockIdx", 0}).core.block; }
int64_t block_count() { return Call({"GetBlockNum", 0}), run->launch.blocks; }

void refuse(Site site, const char* why) {
  const Call call(site);
  fault("%s", why);
}

void sync_all(Site site) {
  const Call call(site);
  if (run->launch.kind != MIXED_VECTOR) fault("it needs a __mix__(0, 1) kernel");
  if (run->launch.blocks > chip.vector_cores) fault("%ld blocks cannot meet on %d cores, which hangs them", run->launch.blocks, chip.vector_cores);
  demand_clean_cache(call.core);
  drain(call.core);
  trace(call.core, "ALL");
  call.core.context.switch_to(run->scheduler);
}

inline void run_block() {
  run->in_library = 0;
  run->launch.body(run->launch.closure);
  const Call call({"the kernel's end", 0});
  Core& core = call.core;
  if (core.atomic) fault("the atomic mode is still on, and the next kernel would inherit it");
  demand_clean_cache(core);
  for (int from = 0; from < PIPES; ++from) {
    for (int to = 0; to < PIPES; ++to) {
      if (core.events[from][to].set) fault("the flag %s_%s was set and never waited for", pipe_names[from], pipe_names[to]);
    }
  }
  core.finished = true;
  abandon();
}

// Interrupts a kernel that has used up its time, even in a loop that calls nothing.
// It counts the thread's processor time, so that a busy machine does not make a kernel late.
class Watchdog {
  timer_t timer;
  bool armed = false;

  static void ring(int) {
    if (!run) return;
    run->expired = 1;
    if (!run->in_library) run->in_library = 1, abandon();
  }

  // A signal that nobody in the process uses.
  static int claim_signal() {
    struct sigaction action = {};
    int number = SIGRTMAX - 2;
    while (number > SIGRTMIN && (sigaction(number, nullptr, &action) || action.sa_handler != SIG_DFL)) --number;
    action = {};
    action.sa_handler = ring;
    action.sa_flags = SA_NODEFER | SA_RESTART;
    sigaction(number, &action, nullptr);
    return number;
  }

 public:
  explicit Watchdog(uint64_t microseconds) {
    static const int number = claim_signal();
    sigevent event = {};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = number;
    event._sigev_un._tid = syscall(SYS_gettid);
    const itimerspec times = {{0, 10'000'000}, {time_t(microseconds / 1'000'000), long(microseconds % 1'000'000 * 1000)}};
    if ((armed = microseconds && !timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer))) timer_settime(timer, 0, &times, nullptr);
  }
  ~Watchdog() {
    if (armed) timer_delete(timer);
  }
};

// Last to first, or shuffled by DOCC_SIM_SEED: never the order that a kernel might count on.
inline std::vector<int> block_order(int count) {
  std::vector<int> order(count);
  uint64_t state = setting("DOCC_SIM_SEED", 0);
  for (int i = 0; i < count; ++i) order[i] = count - 1 - i;
  for (int i = state ? count - 1 : 0; i > 0; --i) {
    state = state * 6364136223846793005 + 1442695040888963407;
    std::swap(order[i], order[(state >> 33) % (i + 1)]);
  }
  return order;
}

inline thread_local Observer observer;
inline thread_local void* observer_context;

void observe(Observer chosen, void* context) { observer = chosen, observer_context = context; }

inline void tell_observer(const Core& core) {
  const Kind kind = run->launch.kind;
  for (int pipe = 0; observer && pipe < PIPES; ++pipe) {
    const auto [instructions, bytes] = core.record.pipes[pipe];
    if (instructions) observer(observer_context, kind == CUBE, core.block % cores_for(kind), pipe_names[pipe], instructions, bytes);
  }
}

class Scheduler {
  Run& self;
  const std::vector<int> order = block_order(self.launch.blocks);
  std::vector<Core*> busy;

  Core* start(int block) {
    std::vector<Core*>& idle = self.device.idle_cores;
    if (idle.empty()) idle.push_back(new Core());
    Core* core = idle.back();
    idle.pop_back();
    busy.push_back(core);
    if (*std::max_element(core->issued.begin(), core->issued.end()) >> 31) {
      memset((void*)core->stamps, 0, sizeof core->stamps);
      core->issued = {};
    }
    *(BlockState*)core = {};
    core->block = block;
    drain(*core);
    core->stack.start(core->context, run_block, 0);
    return core;
  }

  void retire(Core* core) {
    if (self.logs) add_item(log, block_entry(*core));
    tell_observer(*core);
    busy.erase(std::find(busy.begin(), busy.end(), core));
    self.device.idle_cores.push_back(core);
  }

  // Whether the launch may go on.
  bool resume(Core* core) {
    self.core = core;
    self.scheduler.switch_to(core->context);
    if (*self.fault || (self.expired && !core->finished)) return false;
    if (core->finished) retire(core);
    self.core = nullptr;
    return true;
  }

  void run_all() {
    for (const int block : order) {
      if (!resume(start(block))) return;
    }
    while ((fault = conflict_between_blocks(self)).empty() && !busy.empty()) {
      if (busy.size() < order.size()) return void(fault = formatted("only %zu of %zu blocks reach SyncAll, which hangs them", busy.size(), order.size()));
      for (Core* core : std::vector(busy)) {
        if (!resume(core)) return;
      }
    }
  }

 public:
  std::string fault, log;
  aclError status = ACL_SUCCESS;

  explicit Scheduler(Run& launched) : self(launched) {
    run = &self;
    sim::Trap trap(self.device.memory);
    std::string trapped;
    {
      const Watchdog watchdog(self.device.kernel_microseconds);
      trapped = trap.run([&] { run_all(); });
      self.in_library = 1;
    }
    if (!trapped.empty()) fault = trapped + (self.device.memory.spans(trap.address) ? ", through a pointer and not a GlobalTensor" : "");
    else if (*self.fault) fault = self.fault;
    else if (self.core) fault = formatted("it ran for longer than %lu microseconds", self.device.kernel_microseconds), status = ACL_ERROR_RT_AICORE_TIMEOUT;
    if (self.core) fault += formatted(", in block %ld", self.core->block);
    if (!fault.empty() && !status) status = self.launch.kind == CUBE ? ACL_ERROR_RT_AICORE_EXCEPTION : ACL_ERROR_RT_VECTOR_CORE_EXCEPTION;
    while (!busy.empty()) retire(busy.back());
  }
  ~Scheduler() { run = nullptr; }
};

}  // namespace docc::npu
