// Where each stretch of a buffer is current.
#pragma once
#include <stdint.h>

namespace docc::device {

class Stretches {
 public:
  enum State : char { undefined, zero, host, device, both };
  static constexpr int capacity = 32;
  struct Stretch { int64_t end; State state; } items[capacity + 2];
  int count = 1;

  Stretches(int64_t bytes, State state) { items[0] = {bytes, state}; }

  // The stretch that holds an offset.
  Stretch at(int64_t offset) const {
    const Stretch* item = items;
    while (item->end <= offset) ++item;
    return *item;
  }

  // Adds at most two stretches.
  void set(int64_t begin, int64_t end, State state) {
    const Stretches old = *this;
    count = 0;
    int64_t start = 0;
    for (const Stretch* item = old.items; item != old.items + old.count; start = item++->end) {
      if (start < begin) append(item->end < begin ? item->end : begin, item->state);
      if (start < end && end <= item->end) append(end, state);
      if (end < item->end) append(item->end, item->state);
    }
  }

 private:
  void append(int64_t end, State state) {
    if (count && items[count - 1].state == state) items[count - 1].end = end;
    else items[count++] = {end, state};
  }
};

}  // namespace docc::device
