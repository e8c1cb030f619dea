// The order between the pipes of one core. Instructions run in program order, but each pipe has a
// vector clock of what it knows to have ended, and may touch only what no unknown instruction touches.
#pragma once
#include "log.h"

namespace docc::npu {

inline void merge(Clock& into, const Clock& from) {
  for (int pipe = 0; pipe < PIPES; ++pipe) into[pipe] = std::max(into[pipe], from[pipe]);
}

// The scalar unit issues every instruction, so what it has waited for has ended for all.
// Its own accesses to memory may still be under way.
inline void hand_to(Core& core, Pipe pipe) {
  Clock seen = core.known[S];
  seen[S] = 0;
  merge(core.known[pipe], seen);
  if (pipe == S || pipe == M || (pipe == V && is_a5())) core.known[pipe][pipe] = core.issued[pipe];
}

inline void issue(Core& core, Pipe pipe, int64_t bytes, const Allocation* allocation = nullptr, const Span* span = nullptr) {
  if (pipe != S && (pipe == M) != (run->launch.kind == CUBE)) fault(pipe == M ? "it needs a __cube__ kernel" : "a __cube__ kernel has no vector core");
  hand_to(core, pipe);
  ++core.issued[core.running = pipe];
  ++core.record.pipes[pipe].instructions;
  core.record.pipes[pipe].bytes += bytes;
  trace(core, pipe_names[pipe], bytes, allocation, span);
}

inline void drain(Core& core) {
  for (Clock& known : core.known) known = core.issued;
}

// Whether the running instruction may overlap in time with another.
inline bool races(const Core& core, Pipe other, uint32_t number) {
  return number > core.known[core.running][other] && (other != core.running || number != core.issued[other]);
}

[[noreturn]] inline void unordered(const Core& core, bool writes, const char* what, Pipe other, bool other_writes) {
  const char *ours = pipe_names[core.running], *theirs = pipe_names[other];
  char cure[64];
  if (other == core.running) snprintf(cure, sizeof cure, "PipeBarrier<PIPE_%s>", ours);
  else snprintf(cure, sizeof cure, "the flag %s_%s", theirs, ours);
  fault("%s %s %s, which %s may still be %s; it needs %s", ours, writes ? "writes" : "reads", what, theirs, other_writes ? "writing" : "reading", cure);
}

// An instruction must touch what it writes before what it reads.
inline void touch(Core& core, int64_t at, int64_t bytes, bool writes) {
  const Pipe pipe = core.running;
  const uint32_t number = core.issued[pipe];
  const auto conflict = [&](int64_t block, Pipe other, bool other_writes) {
    char what[64];
    snprintf(what, sizeof what, "byte %ld of the Unified Buffer", std::max(at, block * block_bytes));
    unordered(core, writes, what, other, other_writes);
  };
  for (int64_t block = at / block_bytes; block * block_bytes < at + bytes; ++block) {
    Core::Stamp& stamp = core.stamps[block];
    if (races(core, stamp.writer, stamp.written)) conflict(block, stamp.writer, true);
    if (!writes) {
      stamp.read[pipe] = number;
      continue;
    }
    for (const Pipe other : {S, V, MTE2, MTE3}) {
      if (races(core, other, stamp.read[other])) conflict(block, other, false);
    }
    stamp.written = number, stamp.writer = pipe;
  }
}

inline void set(Core& core, Pipe from, Pipe to, int id) {
  if (id < 0 || id >= event_ids) fault("event ids are 0 to 7, not %d", id);
  uint8_t& pending = core.events[from][to].set;
  if (pending >> id & 1) fault("the flag %s_%s with id %d is set already, which can hang the core", pipe_names[from], pipe_names[to], id);
  pending |= 1 << id;
  hand_to(core, from);
  (core.flags[from][to][id] = core.known[from])[from] = core.issued[from];
  trace(core, pipe_names[from]);
}

inline void wait(Core& core, Pipe from, Pipe to, int id) {
  if (id < 0 || id >= event_ids) fault("event ids are 0 to 7, not %d", id);
  uint8_t& pending = core.events[from][to].set;
  if (!(pending >> id & 1)) fault("the flag %s_%s with id %d is not set, which hangs the core", pipe_names[from], pipe_names[to], id);
  pending &= ~(1 << id);
  merge(core.known[to], core.flags[from][to][id]);
  trace(core, pipe_names[to]);
}

inline int unreserved_event(Core& core, Pipe from, Pipe to, bool reserve) {
  uint8_t& reserved = core.events[from][to].reserved;
  const int id = __builtin_ctz(~unsigned(reserved));
  if (id == event_ids) fault("all 8 ids of %s_%s are taken", pipe_names[from], pipe_names[to]);
  reserved |= reserve << id;
  return id;
}

int free_event(Pipe from, Pipe to, bool reserve, Site site) { return unreserved_event(Call(site).core, from, to, reserve); }

void release_event(Pipe from, Pipe to, int id, Site site) {
  const Call call(site);
  uint8_t& reserved = call.core.events[from][to].reserved;
  if (id < 0 || id >= event_ids || !(reserved >> id & 1)) fault("id %d was not allocated", id);
  reserved &= ~(1 << id);
}

void set_flag(Pipe from, Pipe to, int id, Site site) { set(Call(site).core, from, to, id); }
void wait_flag(Pipe from, Pipe to, int id, Site site) { wait(Call(site).core, from, to, id); }

void barrier(Pipe pipe, Site site) {
  const Call call(site);
  if (pipe == PIPES) drain(call.core);
  else call.core.known[pipe][pipe] = call.core.issued[pipe];
  trace(call.core, pipe == PIPES ? "ALL" : pipe_names[pipe]);
}

}  // namespace docc::npu
