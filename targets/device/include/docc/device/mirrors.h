// Keeps the host's and the device's copy of each buffer coherent.
//
// Every array is a pointer into host memory, as on the CPU, so views and descriptors need nothing
// new. Its buffer's mirror is found by address.
#pragma once
#include "mirror.h"

namespace docc::device {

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
