// Runs the blocks of a launch. A thread that must wait keeps its fiber; one that ends passes it on, so a
// kernel that never waits is a plain loop. Blocks, warps and lanes take their turns in a shuffled order,
// and each warp runs as far ahead of the others as the barriers allow.
#pragma once
#include <device/native/fibers.h>

#include <numeric>

#include "shared_memory.h"

namespace docc::sim {

constexpr unsigned most_threads = 1024;

struct Random {
  uint64_t state;
  uint64_t below(uint64_t limit) { return ((state = state * 6364136223846793005 + 1442695040888963407) >> 24) % limit; }
};

// Visits each of 0 to count - 1 once, from a random start and by a random step.
class Order {
  uint64_t count, step, at;

 public:
  Order(uint64_t count, Random& random) : count(count), step(random.below(count)), at(random.below(count)) {
    while (std::gcd(step, count) != 1) ++step;
  }
  uint64_t next() { return at = at + step >= count ? at + step - count : at + step; }
};

class Blocks {
  enum State { NEW, READY, AT_EXCHANGE, AT_BARRIER, ENDED };
  struct Thread {
    State state;
    uint3 index;
    int place;  // a barrier's line, or the kind of an exchange
    int lane, width;
    uint64_t given, received;
    Context context;
  };

  Thread threads[most_threads];
  Stack stacks[most_threads];
  Context scheduler;
  const Launch* launch;
  Indices* seen;
  Thread* running;
  Thread* turns[64];  // the lanes of the running warp
  Thread **next_turn, **last_turn;
  Random random;

  static void enter_fiber() {
    Blocks& self = *active;
    while (true) {
      self.launch->run(self.launch->closure);
      self.running->state = ENDED;
      if (self.next_turn == self.last_turn || (*self.next_turn)->state != NEW) break;
      self.take_turn();
    }
    self.yield();
  }

  void take_turn() {
    running = *next_turn++;
    seen->thread = running->index;
  }

  // Goes on with the next lane, or after the last with the scheduler.
  void leave(Context& from) {
    if (next_turn == last_turn) return from.switch_to(scheduler);
    take_turn();
    if (running->state == NEW) stacks[running - threads].start(running->context, enter_fiber, running - threads);
    from.switch_to(running->context);
  }

  void yield() { leave(running->context); }

  static bool together(const Thread& one, const Thread& other) { return one.state == other.state && (one.state == ENDED || one.place == other.place); }

  static std::string doing(const Thread& thread) {
    const std::string who = formatted("thread (%u, %u, %u) ", thread.index.x, thread.index.y, thread.index.z);
    if (thread.state == AT_BARRIER) return who + formatted("waits at the barrier in line %d", thread.place);
    constexpr const char* exchanges[] = {"shuffle", "shuffle_up", "shuffle_down", "shuffle_xor", "ballot", "warp barrier"};
    return who + (thread.state == ENDED ? "has returned" : formatted("waits at a %s", exchanges[thread.place]));
  }

  bool agree(const Thread& one, const Thread& other) {
    if (!together(one, other)) fault = "threads diverge: " + doing(one) + ", but " + doing(other);
    return together(one, other);
  }

  bool exchange_values(Thread* warp, int lanes) {
    uint64_t votes = 0;
    for (int lane = 0; warp->place == BALLOT && lane < lanes; ++lane) votes |= warp[lane].given << lane;
    for (int lane = 0; lane < lanes; ++lane) {
      Thread& thread = warp[lane];
      const int width = thread.width, first = lane & -width;
      if (width < 1 || width > launch->warp_width || width & (width - 1)) {
        fault = width ? formatted("a shuffle has the width %d", width) : "a warp operation does not name the whole warp";
        return false;
      }
      int source = thread.place == FROM_LANE    ? first + (thread.lane & (width - 1))
                   : thread.place == FROM_BELOW ? lane - thread.lane
                   : thread.place == FROM_ABOVE ? lane + thread.lane
                                                : lane ^ thread.lane;
      if (source >= first + width || source < (thread.place == FROM_XOR ? 0 : first)) source = lane;
      thread.received = thread.place == BALLOT ? votes : source < lanes ? warp[source].given : poison_word;
      thread.state = READY;
    }
    return true;
  }

  // Until all its lanes have ended or wait at a barrier.
  bool run_warp(Thread* warp, int lanes) {
    Order order(lanes, random);
    for (int turn = 0; turn < lanes; ++turn) turns[turn] = warp + order.next();
    do {
      next_turn = turns, last_turn = turns + lanes;
      leave(scheduler);
      for (int lane = 1; lane < lanes; ++lane) {
        if (!agree(*warp, warp[lane])) return false;
      }
    } while (warp->state == AT_EXCHANGE && exchange_values(warp, lanes));
    return fault.empty();
  }

  bool run_block(int count) {
    const int width = launch->warp_width, warps = (count - 1) / width + 1;
    for (int i = 0; i < count; ++i) threads[i].state = NEW;
    while (true) {
      Order order(warps, random);
      for (int turn = 0; turn < warps; ++turn) {
        const int first = order.next() * width;
        if (!run_warp(threads + first, std::min(width, count - first))) return false;
      }
      for (int first = width; first < count; first += width) {
        if (!agree(*threads, threads[first])) return false;
      }
      if (threads->state == ENDED) return true;
      uint64_t votes = 0;
      for (int i = 0; i < count; ++i) votes += threads[i].given;
      for (int i = 0; i < count; ++i) threads[i].received = votes, threads[i].state = READY;
    }
  }

  uint64_t wait(State state, int place, uint64_t given) {
    Thread& thread = *running;
    thread.state = state, thread.place = place, thread.given = given;
    yield();
    return thread.received;
  }

  static uint3 unflattened(uint64_t index, dim3 size) { return {unsigned(index % size.x), unsigned(index / size.x % size.y), unsigned(index / size.x / size.y)}; }

 public:
  static inline thread_local Blocks* active = nullptr;
  std::string fault;

  explicit Blocks(uint64_t seed) : random{seed} {}

  void run(const Launch& wanted, SharedMemory& shared) {
    const dim3 grid = wanted.grid, block = wanted.block;
    const int count = block.x * block.y * block.z;
    const uint64_t blocks = uint64_t(grid.x) * grid.y * grid.z;
    active = this, launch = &wanted, seen = &indices;
    fault.clear();
    indices = {{}, {}, {block.x, block.y, block.z}, {grid.x, grid.y, grid.z}, shared.dynamic};
    for (int i = 0; i < count; ++i) threads[i].index = unflattened(i, block);
    Order order(blocks, random);
    for (uint64_t turn = 0; turn < blocks && fault.empty(); ++turn) {
      indices.block = unflattened(order.next(), grid);
      shared.reset();
      if (run_block(count) && shared.overflowed()) fault = formatted("more than %zu bytes of shared memory are used", most_shared_bytes);
    }
  }

  int barrier(bool vote, int place) { return wait(AT_BARRIER, place, vote); }

  uint64_t exchange(Exchange kind, uint64_t value, int lane, int width) {
    running->lane = lane, running->width = width;
    return wait(AT_EXCHANGE, kind, value);
  }
};

}  // namespace docc::sim
