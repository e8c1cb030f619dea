// The memory of a simulated device. No byte of it can be touched but during a copy or a kernel, each
// buffer ends at a guard, and what was never written holds a poison that is NaN in every float type.
#pragma once
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <wchar.h>

#include <map>
#include <string>

namespace docc::sim {

constexpr uint64_t poison_word = 0xfff7fff7fff7fff7;

template <class... Values>
std::string formatted(const char* form, Values... values) {
  char text[512];
  snprintf(text, sizeof text, form, values...);
  return text;
}

inline unsigned char poison_at(const void* address) { return uintptr_t(address) & 1 ? 0xff : 0xf7; }

inline void poison(char* begin, char* end) {
  for (; begin < end && uintptr_t(begin) % 8; ++begin) *begin = poison_at(begin);
  const size_t words = (end - begin) / sizeof(wchar_t);
  wmemset((wchar_t*)begin, wchar_t(poison_word), words);
  for (begin += words * sizeof(wchar_t); begin < end; ++begin) *begin = poison_at(begin);
}

// The first byte that is not poison, or `end`.
inline const char* first_written(const char* begin, const char* end) {
  while (begin < end) {
    if (uintptr_t(begin) % 8 == 0 && begin + 8 <= end && !memcmp(begin, &poison_word, 8)) begin += 8;
    else if ((unsigned char)*begin == poison_at(begin)) ++begin;
    else break;
  }
  return begin;
}

class GuardedMemory {
 public:
  struct Buffer {
    char *pages, *pages_end;  // whole pages, with poison before and after the data
    char* data;
    size_t bytes;
    bool idle = false, open = false, poisoned = false;

    bool holds(const void* address, size_t count) const {
      return size_t((const char*)address - data) <= bytes && count <= size_t(data + bytes - (const char*)address);
    }
  };

  GuardedMemory(size_t capacity, size_t alignment) : capacity(capacity), alignment(alignment), reserved(2 * capacity + 4 * margin) {}

  // Whether an address is this device's at all. It needs no lock.
  bool spans(const void* address) const {
    const char* start = __atomic_load_n(&base, __ATOMIC_ACQUIRE);
    return start && size_t((const char*)address - start) < reserved;
  }

  void* allocate(size_t bytes) {
    if (bytes > capacity - used || !reserve()) return nullptr;
    const size_t padded = rounded(bytes, alignment), length = rounded(padded + 1, sysconf(_SC_PAGESIZE));
    char* pages = gap(length, next);  // Addresses come round again as late as can be.
    if (!pages && !(pages = gap(length, base + margin))) return nullptr;
    next = pages + length + guard;
    used += bytes;
    return (buffers[pages] = {pages, pages + length, pages + length - padded, bytes}).data;
  }

  void release(Buffer& buffer) {
    mmap(buffer.pages, buffer.pages_end - buffer.pages, PROT_NONE, private_pages | MAP_FIXED, -1, 0);
    used -= buffer.bytes;
    buffers.erase(buffers.find(buffer.pages));
  }

  // The buffer in whose pages, or in the near half of whose guards, an address lies.
  Buffer* near(const void* address) {
    if (!spans(address)) return nullptr;
    auto after = buffers.upper_bound((char*)address + guard / 2);
    return after != buffers.begin() && address < (--after)->second.pages_end + guard / 2 ? &after->second : nullptr;
  }

  // May be called from a signal handler.
  void open(Buffer& buffer) {
    if (buffer.open || buffer.idle) return;
    mprotect(buffer.pages, buffer.pages_end - buffer.pages, PROT_READ | PROT_WRITE);
    if (!buffer.poisoned) poison(buffer.pages, buffer.pages_end);
    buffer.open = buffer.poisoned = true;
  }

  // Closes all buffers, and tells of a write that missed one by too little to reach its guard.
  std::string close() {
    std::string stray;
    for (auto& [pages, buffer] : buffers) {
      if (!buffer.open) continue;
      const char* written = first_written(pages, buffer.data);
      if (written == buffer.data) written = first_written(buffer.data + buffer.bytes, buffer.pages_end);
      if (written != buffer.pages_end) {
        stray = "a write " + describe(written);
        poison(pages, buffer.data);
        poison(buffer.data + buffer.bytes, buffer.pages_end);
      }
      mprotect(pages, buffer.pages_end - pages, PROT_NONE);
      buffer.open = false;
    }
    return stray;
  }

  std::string describe(const void* address) {
    const Buffer* buffer = near(address);
    if (!buffer) return formatted("at %p, which is in no buffer of this device", address);
    return formatted("at byte %td of a %sbuffer of %zu bytes", (const char*)address - buffer->data, buffer->idle ? "freed " : "", buffer->bytes);
  }

 private:
  static constexpr size_t guard = 128 << 10, margin = 256 << 20;
  static constexpr int private_pages = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  const size_t capacity, alignment, reserved;
  size_t used = 0;
  char *base = nullptr, *next = nullptr;
  std::map<char*, Buffer> buffers;

  static size_t rounded(size_t bytes, size_t step) { return (bytes + step - 1) / step * step; }

  bool reserve() {
    if (base) return true;
    void* mapped = mmap(nullptr, reserved, PROT_NONE, private_pages, -1, 0);
    if (mapped == MAP_FAILED) return false;
    next = (char*)mapped + margin;
    __atomic_store_n(&base, (char*)mapped, __ATOMIC_RELEASE);
    return true;
  }

  char* gap(size_t length, char* from) const {
    for (const auto& [pages, buffer] : buffers) {
      if (pages >= from + length + guard) break;
      if (buffer.pages_end + guard > from) from = buffer.pages_end + guard;
    }
    return from + length <= base + reserved - margin ? from : nullptr;
  }
};

}  // namespace docc::sim
