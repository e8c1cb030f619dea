// Stores that go past the cache. An ordinary store first reads the line that it overwrites.
#pragma once
#include "scalar.h"

// Only AMD's processors, which alone have SSE4a, are known to gain.
#ifndef DOCC_STREAMS
#ifdef __SSE4A__
#define DOCC_STREAMS 1
#else
#define DOCC_STREAMS 0
#endif
#endif

namespace docc {

__attribute__((noinline)) inline void copy_past_cache(char* to, const char* from, size_t bytes) {
#if defined(__AVX__) && !defined(DOCC_EXACT_BUFFERS)  // A sanitizer does not see these stores.
  typedef char Half __attribute__((vector_size(32), may_alias));
  if (const size_t head = minimum<size_t>(-uintptr_t(to) % 64, bytes)) {
    __builtin_memcpy(to, from, head);
    to += head, from += head, bytes -= head;
  }
  for (; bytes >= 64; bytes -= 64) {
    for (int half = 0; half < 2; ++half, to += 32, from += 32) {
      Half value;
      __builtin_memcpy(&value, from, 32);
      asm volatile("vmovntdq %1, %0" : "=m"(*(Half*)to) : "x"(value));
    }
  }
#endif
  if (bytes) __builtin_memcpy(to, from, bytes);
}

// Cuts a loop that fills a row into parts, and gives the place for each part's elements: a buffer
// that is then streamed out, or the row itself for all of them at once.
template <class T>
class Stream {
  static constexpr int64_t length = 1024 / sizeof(T), line = 64 / sizeof(T);
  T* row;
  int64_t stop;
  T* buffer;

  DOCC_INLINE void start_part() {
    // Every part but the first begins a cache line.
    end = buffer ? minimum(begin + length - int64_t(uintptr_t(row) / sizeof(T) % line), stop) : stop;
    place = buffer ? buffer : row;
  }

 public:
  struct alignas(64) Buffer { T elements[length]; };
  int64_t begin, end;
  T* place;

  DOCC_INLINE Stream(T* row, int64_t start, int64_t stop, Buffer& buffer, bool streams)
      : row(row), stop(stop), buffer(streams ? buffer.elements : nullptr), begin(start) { start_part(); }

  // Finishes a part, and tells whether there is another.
  DOCC_INLINE bool next() {
    if (!buffer || begin >= end) return false;
    copy_past_cache((char*)row, (const char*)buffer, (end - begin) * sizeof(T));
    row += end - begin, begin = end;
    start_part();
    return begin < stop;
  }
};

// Whether a thread streams its share. When it ends, those stores become visible to the others.
struct Streaming {
  bool is_on;

  DOCC_INLINE Streaming(bool is_large, int64_t share_bytes) : is_on(DOCC_STREAMS && is_large && share_bytes >= 4 << 20) {}
  DOCC_INLINE ~Streaming() {
#ifdef __AVX__
    if (is_on) asm volatile("sfence" ::: "memory");
#endif
  }
};

}  // namespace docc
