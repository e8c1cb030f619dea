// Keeps the host's and the device's copy of each buffer coherent.
//
// Every array is a pointer into host memory, as on the CPU, so views and descriptors need nothing
// new. A mirror is the device's copy of a buffer, at the same offsets, and is found by address. It
// knows on which side each stretch of bytes is current, and a transfer moves only what is stale.
#pragma once
#include "runtime.h"

namespace docc::device {

enum Use { reads, updates, overwrites };

// The subscripts that are used along one axis, and its stride.
struct Reach { int64_t first, last, stride; };

template <class T> struct Elements;
template <class T>
struct Elements<T*> {
  static constexpr int64_t size = sizeof(T), unit = sizeof(T);
  static char* address(T* pointer) { return (char*)pointer; }
};
template <class T>
struct Elements<Packed<T>> {
  static constexpr int64_t size = sizeof(T), unit = 1;
  static char* address(Packed<T> pointer) { return pointer.address; }
};

// The bytes of an array that came from outside: rows of `row` bytes, at positive strides that do
// not grow from one axis to the next.
struct Window {
  char* begin;
  int64_t row;
  int rank = 0;
  Axis axes[DOCC_MAX_RANK];

  Window(char* data, int64_t item, const Axis* given, int count) : begin(data), row(item) {
    for (const Axis* axis = given; axis != given + count; ++axis) {
      if (axis->extent == 0) row = 0;
      if (axis->extent <= 1 || axis->stride == 0) continue;
      if (axis->stride < 0) begin += (axis->extent - 1) * axis->stride;
      const Axis forward{axis->extent, axis->stride < 0 ? -axis->stride : axis->stride};
      int place = rank++;
      for (; place && axes[place - 1].stride < forward.stride; --place) axes[place] = axes[place - 1];
      axes[place] = forward;
    }
    if (!row) rank = 0;
    for (; rank && axes[rank - 1].stride <= row; --rank) row += (axes[rank - 1].extent - 1) * axes[rank - 1].stride;
  }

  int64_t span(int from_axis = 0) const {
    int64_t bytes = row;
    for (int axis = from_axis; axis < rank; ++axis) bytes += (axes[axis].extent - 1) * axes[axis].stride;
    return bytes;
  }

  // Copies those of its bytes that lie from `low` to `high`, out of an image of that stretch.
  void scatter(const char* image, char* low, char* high, char* start, int axis = 0) const {
    if (axis == rank) {
      char *from = start < low ? low : start, *to = start + row < high ? start + row : high;
      if (from < to) __builtin_memcpy(from, image + (from - low), to - from);
      return;
    }
    const int64_t stride = axes[axis].stride, before = low - start - span(axis + 1);
    for (int64_t i = before > 0 ? before / stride : 0; i < axes[axis].extent && start + i * stride < high; ++i) {
      scatter(image, low, high, start + i * stride, axis + 1);
    }
  }
};

// Where each stretch of a buffer is current.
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

// The mirrors of one call of a program.
class Mirrors {
  using State = Mirror::State;
  Mirror* first = nullptr;

 public:
  Mirrors() = default;
  Mirrors(const Mirrors&) = delete;
  ~Mirrors() { while (first) drop(first); }

  void argument(const docc_value& array, int rank, int64_t item, Place place = Place::here()) {
    Axis axes[DOCC_MAX_RANK];
    for (int axis = 0; axis < rank; ++axis) axes[axis] = {array.shape[axis], array.strides[axis]};
    hold(Buffer(), Window((char*)array.as.data, item, axes, rank), array.flags & DOCC_WRITEABLE, true, place);
  }

  // The result of a host call, which may be a view of a buffer that has a mirror already.
  template <class Pointer, int rank>
  void received(Pointer array, const Buffer& buffer, bool writeable, const Axis (&given)[rank], Place place = Place::here()) {
    Axis axes[rank];
    for (int axis = 0; axis < rank; ++axis) axes[axis] = {given[axis].extent, given[axis].stride * Elements<Pointer>::unit};
    collect();
    hold(buffer, Window(Elements<Pointer>::address(array), Elements<Pointer>::size, axes, rank), writeable, false, place);
  }

  // A new buffer. Its host pages are never touched unless the host uses it.
  template <class T>
  void allocated(T* array, const Buffer& buffer, int64_t count, bool zeroed) {
    add((char*)array, buffer, count * int64_t(sizeof(T)), zeroed);
  }

  template <class Pointer, int rank>
  void to_device(Pointer array, Use use, const Reach (&box)[rank], Place place = Place::here()) {
    using E = Elements<Pointer>;
    bring(State::device, use, E::address(array), E::size, E::unit, box, rank, place);
  }
  template <class Pointer, int rank>
  void to_host(Pointer array, Use use, const Reach (&box)[rank], Place place = Place::here()) {
    using E = Elements<Pointer>;
    bring(State::host, use, E::address(array), E::size, E::unit, box, rank, place);
  }
  template <class Pointer>
  void to_device(Pointer array, Use use, Place place = Place::here()) {
    bring(State::device, use, Elements<Pointer>::address(array), 0, 0, nullptr, 0, place);
  }
  template <class Pointer>
  void to_host(Pointer array, Use use, Place place = Place::here()) {
    bring(State::host, use, Elements<Pointer>::address(array), 0, 0, nullptr, 0, place);
  }

  // The device's address for an array. An empty one may have none.
  template <class Pointer>
  Pointer on_device(Pointer array, Place place = Place::here()) {
    return Pointer(translate(Elements<Pointer>::address(array), place));
  }

  // Follows each launch that was promised to overwrite something.
  void overwritten() {
    for (Mirror* mirror = first; mirror; mirror = mirror->next) mirror->settle_claim();
  }

  template <class Pointer>
  void returns(Pointer array) {
    if (Mirror* mirror = find(Elements<Pointer>::address(array))) mirror->is_returned = true;
  }

  // Gives the caller the arguments and the results.
  __attribute__((noinline)) void finish(Place place = Place::here()) {
    for (Mirror* mirror = first; mirror; mirror = mirror->next) {
      if (mirror->is_returned || mirror->is_argument()) mirror->hand_over(place);
    }
    synchronize(place);
  }

  // For a catch block: the caller sees the writes made before an exception, unless the device failed.
  __attribute__((cold, noinline)) void abandon(const docc_error* error, Place place = Place::here()) {
    try {
      throw;
    } catch (Raised raised) {
      if (raised.status == DOCC_RAISED && !__builtin_strcmp(error->exception, "docc.errors:DeviceError")) return;
    } catch (...) {
    }
    for (Mirror* mirror = first; mirror; mirror = mirror->next) mirror->is_returned = false;
    finish(place);
  }

 private:
  static void drop(Mirror*& link) {
    Mirror* dropped = link;
    link = dropped->next;
    delete dropped;
  }

  Mirror* find(const char* address) const {
    Mirror* mirror = first;
    while (mirror && !(mirror->begin <= address && address < mirror->end)) mirror = mirror->next;
    return mirror;
  }

  __attribute__((noinline)) void* translate(char* address, Place place) {
    Mirror* mirror = find(address);
    return mirror ? mirror->on_device(place) + (address - mirror->begin) : nullptr;
  }

  // Lets go of the buffers that nothing else holds.
  __attribute__((noinline)) void collect() {
    for (Mirror** link = &first; *link;) {
      for (Mirror::Holder** holder = &(*link)->holders; *holder;) {
        const docc_block* block = (*holder)->buffer.block;
        if (block && __atomic_load_n(&block->references, __ATOMIC_ACQUIRE) == 1) Mirror::drop(*holder);
        else holder = &(*holder)->next;
      }
      if ((*link)->holders) link = &(*link)->next;
      else drop(*link);
    }
  }

  Mirror& insert(char* begin, char* end, State state) {
    Mirror* mirror = new Mirror(begin, end, state);
    mirror->next = first;
    return *(first = mirror);
  }

  __attribute__((noinline)) void add(char* begin, const Buffer& buffer, int64_t bytes, bool zeroed) {
    collect();
    if (!bytes) return;
    Mirror& mirror = insert(begin, begin + bytes, zeroed ? State::zero : State::undefined);
    mirror.is_own = true;
    mirror.holders = new Mirror::Holder{nullptr, buffer, Window(begin, bytes, nullptr, 0), true, false};
  }

  __attribute__((noinline)) void hold(const Buffer& buffer, const Window& window, bool writeable, bool is_argument, Place place) {
    char *const begin = window.begin, *const end = begin + window.span();
    if (begin == end) return;
    Mirror* mirror = find(begin);
    if (!mirror || mirror->end < end) mirror = &merged(begin, end, place);
    for (const Mirror::Holder* holder = mirror->holders; holder; holder = holder->next) {
      if (buffer.block && holder->buffer.block == buffer.block && mirror->is_own) return;
    }
    mirror->holders = new Mirror::Holder{mirror->holders, buffer, window, writeable, is_argument};
  }

  // A mirror for these bytes, in place of all that overlap them.
  Mirror& merged(char* begin, char* end, Place place) {
    char *low = begin, *high = end;
    for (Mirror* mirror = first; mirror; mirror = mirror->next) {
      if (mirror->end <= begin || end <= mirror->begin) continue;
      if (!mirror->is_lent()) mirror->bring(State::host, reads, 0, mirror->end - mirror->begin, place);
      if (mirror->begin < low) low = mirror->begin;
      if (high < mirror->end) high = mirror->end;
    }
    Mirror& whole = insert(low, high, State::host);
    for (Mirror** link = &whole.next; *link;) {
      Mirror& part = **link;
      if (part.end <= begin || end <= part.begin) {
        link = &part.next;
        continue;
      }
      while (Mirror::Holder* holder = part.holders) {
        part.holders = holder->next;
        holder->next = whole.holders;
        whole.holders = holder;
      }
      drop(*link);
    }
    if (void* address = lent(low)) whole.borrow((char*)address);
    return whole;
  }

  // The box may reach beyond the buffer, by any amount. Without one, it is the whole buffer.
  __attribute__((noinline)) void bring(State side, Use use, char* data, int64_t item, int64_t unit, const Reach* box, int rank, Place place) {
    Mirror* mirror = find(data);
    if (!mirror) return;
    const int64_t size = mirror->end - mirror->begin;
    __int128 from = box ? data - mirror->begin : 0, to = box ? from + item : size;
    double bytes = double(item);
    for (const Reach* axis = box; axis != box + rank; ++axis) {
      if (axis->first > axis->last) return;
      const __int128 stride = axis->stride * unit;
      from += stride * (stride < 0 ? axis->last : axis->first);
      to += stride * (stride < 0 ? axis->first : axis->last);
      bytes *= double(axis->last) - double(axis->first) + 1;
    }
    if (use == overwrites && bytes != double(to - from)) use = updates;  // The gaps must be kept.
    if (from < 0) from = 0;
    if (to > size) to = size;
    if (from < to) mirror->bring(side, use, int64_t(from), int64_t(to), place);
  }
};

}  // namespace docc::device
