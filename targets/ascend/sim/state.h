// A simulated NPU: its memory, the launch that it runs, and the state of one core.
#pragma once
#include <acl/acl.h>
#include <device/native/fibers.h>
#include <device/native/traps.h>
#include <docc/npu/abi.h>
#include <stdarg.h>
#include <stdlib.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

namespace docc::npu {

using sim::formatted;

constexpr int block_bytes = 32, repeat_bytes = 256, line_bytes = 64, event_ids = 8, most_buffers = 64;
constexpr int largest_unified_buffer = 256 << 10;
constexpr const char* pipe_names[] = {"S", "V", "MTE2", "MTE3", "M"};
constexpr const char* position_names[] = {"GM", "VECIN", "VECOUT", "VECCALC"};

constexpr int64_t rounded_up(int64_t size, int64_t step) { return (size + step - 1) / step * step; }

inline uint64_t setting(const char* variable, uint64_t otherwise) {
  const char* text = getenv(variable);
  return text && *text ? strtoull(text, nullptr, 10) : otherwise;
}

struct Chip {
  char name[64];
  int architecture, cube_cores, vector_cores, buffer_budget;
};
inline Chip chip;
inline bool is_a5() { return chip.architecture == 3510; }

// No device address can be touched, by the host or by a kernel's own pointers. The bytes are here.
struct Allocation {
  char* address;
  int64_t size;
  int number;
  std::unique_ptr<char[]> storage;
  bool poisoned = false;
  uint64_t last_launch = 0, last_written = 0;

  char* bytes_at(const char* place) {
    if (!poisoned) sim::poison(storage.get(), storage.get() + size);
    poisoned = true;
    return storage.get() + (place - address);
  }
};

// For each pipe, how many of its instructions have ended.
using Clock = std::array<uint32_t, PIPES>;

// Rows of global memory.
struct Span {
  char* start;
  int64_t bytes, rows = 1, pitch = 0;

  char* end() const { return start + (rows - 1) * pitch + bytes; }
};

enum Use : uint8_t { READ, WRITE, ATOMIC_UPDATE, WRITE_BACK, USES };

struct Visit {
  char *start, *end;
  Allocation* allocation;
  int32_t block, line;
  Use use;
};

struct Buffer {
  enum State : uint8_t { FREE, FILLING, QUEUED, DRAINING };
  int64_t at, end;
  int queue;
  Position position;
  State state = FREE;
  uint32_t lease = 0;
  int event = -1;  // that EnQue or FreeTensor has set
};

struct Queue {
  Pipe producer, consumer;
  int depth, first, count, next = 0;
  std::vector<int> waiting;
};

struct CacheLine {
  Allocation* allocation;
  uint64_t dirty = 0;  // a bit for each byte
  char bytes[line_bytes];
};

// What the log says of one block.
struct Record {
  struct { int64_t instructions, bytes; } pipes[PIPES] = {};
  int64_t buffer_bytes = 0;
  std::string buffers, trace;
};

// What one block starts without.
struct BlockState {
  int64_t block = 0, printed_bytes = 0;
  bool finished = false;
  void* pipe = nullptr;
  int64_t used_bytes = 0;
  std::vector<Buffer> buffers;
  std::vector<Queue> queues;
  struct Events {
    uint8_t reserved = 0, set = 0;
  } events[PIPES][PIPES];
  Atomic atomic = PLAIN;
  Type atomic_type = F32;
  std::map<char*, CacheLine> cache;
  struct Transfer { Span span; uint32_t number; int line; };
  std::vector<Transfer> transfers[PIPES][2];  // reads and writes of global memory, in order
  Record record;
};

struct Core : BlockState {
  alignas(64) uint8_t bytes[largest_unified_buffer];
  alignas(64) uint8_t garbage[largest_unified_buffer];  // a bit for each bit
  // The last instructions that touched each block of 32 bytes. Their numbers grow from launch to launch.
  struct Stamp {
    Clock read;
    uint32_t written;
    Pipe writer;
  } stamps[largest_unified_buffer / block_bytes];
  Clock issued;
  Clock known[PIPES];  // to each pipe
  Clock flags[PIPES][PIPES][event_ids];

  Site site;  // the running instruction, and its pipe
  Pipe running;
  sim::Stack stack;
  sim::Context context;
};

struct Device {
  std::mutex mutex;
  sim::GuardedMemory memory{setting("DOCC_SIM_MEMORY", uint64_t(8) << 30), line_bytes};
  std::map<const char*, Allocation> allocations;
  int allocation_count = 0;
  uint64_t launches = 0, awaited = 0;
  uint64_t kernel_microseconds = 0;  // the limit; none if zero
  std::vector<Core*> idle_cores;

  // The live allocation that holds all these bytes.
  Allocation* holding(const char* address, int64_t bytes) {
    const sim::GuardedMemory::Buffer* buffer = memory.near(address);
    return buffer && !buffer->idle && buffer->holds(address, bytes) ? &allocations.at(buffer->data) : nullptr;
  }
};

// One launch.
struct Run {
  const Launch& launch;
  Device& device;
  bool logs = false;
  Core* core = nullptr;
  sim::Context scheduler;
  std::vector<Visit> visits;  // to global memory, since the last SyncAll
  volatile sig_atomic_t in_library = 1, expired = 0;
  char fault[600] = "";
};

inline thread_local Run* run;

// Ends the launch. The kernel's stack is abandoned, so that none of its destructors runs.
[[noreturn]] inline void abandon() {
  run->core->context.switch_to(run->scheduler);
  __builtin_unreachable();
}

[[noreturn]] __attribute__((cold, format(printf, 1, 2))) inline void fault(const char* form, ...) {
  const Site site = run->core->site;
  const int used = site.line ? snprintf(run->fault, 100, "%.60s at line %d: ", site.name, site.line) : snprintf(run->fault, 100, "%.60s: ", site.name);
  va_list values;
  va_start(values, form);
  vsnprintf(run->fault + used, sizeof run->fault - used, form, values);
  va_end(values);
  abandon();
}

// Lives for one call by a kernel, during which the time limit must not interrupt it.
struct Call {
  Core& core;

  static Run& current_run() {
    if (run) return *run;
    fputs("docc simulator: the host called a kernel's function\n", stderr);
    abort();
  }
  explicit Call(Site site) : core(*current_run().core) {
    run->in_library = 1;
    core.site = site;
    if (run->expired) abandon();
  }
  ~Call() { run->in_library = 0; }
};

}  // namespace docc::npu
