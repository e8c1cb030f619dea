// The device's copy of one buffer, at the same offsets. It knows on which side each stretch of
// bytes is current, and a transfer moves only what is stale.
#pragma once
#include "runtime.h"
#include "stretches.h"
#include "window.h"

namespace docc::device {

enum Use { reads, updates, overwrites };

class Mirror {
 public:
  using State = Stretches::State;

  // An array through which the program reaches the buffer, and which keeps it alive.
  struct Holder {
    Holder* next;
    Buffer buffer;
    Window window;
    bool writeable, is_argument;
  };

  Mirror* next = nullptr;
  Holder* holders = nullptr;
  char *begin, *end;
  bool is_own = false, is_returned = false;
  // The bytes that a pending kernel overwrites. They are the device's once it has been launched.
  int64_t claim_begin = 0, claim_end = 0;

  Mirror(char* begin, char* end, State state) : begin(begin), end(end), stretches(end - begin, state) {}
  Mirror(const Mirror&) = delete;
  ~Mirror() { while (holders) drop(holders); }

  static void drop(Holder*& link) {
    Holder* dropped = link;
    link = dropped->next;
    delete dropped;
  }

  void borrow(char* address) {
    lender = address;
    stretches.set(0, end - begin, State::device);
  }

  bool is_lent() const { return lender; }
  bool is_argument() const {
    for (const Holder* holder = holders; holder; holder = holder->next) if (holder->is_argument) return true;
    return false;
  }

  // Elements are aligned on the device as they are on the host. The last word is whole, for atomics.
  char* on_device(Place place) {
    if (lender) return lender;
    const size_t lead = uintptr_t(begin) % 16;
    if (!memory) memory.allocate((lead + (end - begin) + 3) / 4 * 4, place);
    return memory.data() + lead;
  }

  void bring(State side, Use use, int64_t from, int64_t to, Place place) {
    if (stretches.count == 1 && stretches.items[0].state == side) return;
    if (stretches.count > Stretches::capacity - 6) tidy(side, place);
    if (use != overwrites) refresh(side, from, to, place);
    if (use == overwrites && side == State::device) claim_begin = from, claim_end = to;
    else if (use != reads) stretches.set(from, to, side);
  }

  void settle_claim() {
    if (claim_begin < claim_end) stretches.set(claim_begin, claim_end, State::device);
    claim_begin = claim_end = 0;
  }

  // Leaves the values where the caller will look for them.
  void hand_over(Place place) {
    const bool stays = is_own && is_returned && memory && results_stay() && uintptr_t(begin) % 16 == 0;
    refresh(lender || stays ? State::device : State::host, 0, end - begin, place);
    if (stays) leave_result(begin, end - begin, static_cast<Memory&&>(memory), place);
  }

 private:
  Stretches stretches;
  Memory memory;
  char* lender = nullptr;
  // From this distance between rows, a copy leaves out the gaps. Short rows go quicker with them.
  static constexpr int64_t wide_pitch = 512;

  // Many small stretches would make many small copies.
  void tidy(State side, Place place) {
    refresh(side, 0, end - begin, place);
    if (stretches.count > Stretches::capacity / 2) stretches.set(0, end - begin, side);
  }

  void refresh(State side, int64_t from, int64_t to, Place place) {
    while (from < to) {
      const auto [stop, state] = stretches.at(from);
      const int64_t next = stop < to ? stop : to;
      if (state == State::zero) {
        if (side == State::host) __builtin_memset(begin + from, 0, next - from);
        else fill(on_device(place) + from, 0, next - from, place);
        stretches.set(from, next, side);
      } else if (state != side && state != State::both && state != State::undefined) {
        move(side == State::host ? DOCC_TO_HOST : DOCC_TO_DEVICE, from, next, place);
        stretches.set(from, next, State::both);
      }
      from = next;
    }
  }

  void copy(docc_direction direction, int64_t from, int64_t to, Place place) {
    if (from >= to) return;
    if (direction == DOCC_TO_HOST) download(begin + from, on_device(place) + from, to - from, place);
    else upload(on_device(place) + from, begin + from, to - from, place);
  }

  // The bytes between an argument's elements are not ours to write: another thread may own them.
  void move(docc_direction direction, int64_t from, int64_t to, Place place) {
    if (is_own) return copy(direction, from, to, place);
    for (const Holder* holder = holders; holder; holder = holder->next) {
      const Window& window = holder->window;
      if (window.span() != end - begin || !(holder->writeable || lender || direction == DOCC_TO_DEVICE)) continue;
      if (window.rank == 0) return copy(direction, from, to, place);
      if (window.rank == 1 && window.axes[0].stride >= wide_pitch && holder == holders && !holder->next) {
        return move_rows(direction, window, from, to, place);
      }
    }
    if (direction == DOCC_TO_DEVICE || lender) return copy(direction, from, to, place);
    Pool pool;
    Buffer staged;
    char* const image = pool.empty<char>(staged, to - from);
    download(image, on_device(place) + from, to - from, place);
    for (const Holder* holder = holders; holder; holder = holder->next) {
      if (holder->writeable) holder->window.scatter(image, begin + from, begin + to, holder->window.begin);
    }
  }

  void move_rows(docc_direction direction, const Window& window, int64_t from, int64_t to, Place place) {
    const int64_t pitch = window.axes[0].stride, row = window.row;
    const int64_t first = (from + pitch - 1) / pitch, stop = to < row ? 0 : (to - row) / pitch + 1;
    const int64_t head_end = from / pitch * pitch + row;
    if (from % pitch) copy(direction, from, head_end < to ? head_end : to, place);
    if (first <= stop) copy(direction, stop * pitch, to, place);
    if (first >= stop) return;
    char *const host = begin + first * pitch, *const device = on_device(place) + first * pitch;
    const bool down = direction == DOCC_TO_HOST;
    copy_rows(down ? host : device, pitch, down ? device : host, pitch, row, stop - first, direction, place);
  }
};

}  // namespace docc::device
