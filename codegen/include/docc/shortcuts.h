// What the shortcuts of host calls share. A shortcut takes the values of the call, and either gives
// its results or returns false, having changed nothing. The host then does the work, or raises.
#pragma once
#include "scalar.h"
#include "values.h"

namespace docc {

// What one call site remembers for as long as its function runs.
struct Site {
  const docc_host* host;
  const char* routine;
  const void* subject = nullptr;
  int64_t uses = 0;
  void* found[3] = {};
};

// The values of a call. They end with the shapes of the results, where any is an array.
struct Exchange {
  Site& site;
  const docc_value *given, *end;
  docc_value* received;

  DOCC_INLINE const docc_value* extents() const {
    const docc_value* first = end;
    while (first[-1].kind != DOCC_TUPLE) --first;
    return first;
  }

  // How many elements a result has. A double cannot overflow.
  DOCC_INLINE double count() const {
    double count = 1;
    if (received->kind != DOCC_ARRAY) return count;
    for (const docc_value* extent = extents(); extent != end; ++extent) count *= double(extent->as.integer);
    return count;
  }
};

namespace shortcuts {

inline int item_size(int dtype) {
  constexpr int sizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8, 8, 16};
  return sizes[dtype];
}

template <class T>
DOCC_INLINE T read(const char* address) {
  T value;
  __builtin_memcpy(&value, address, sizeof value);
  return value;
}

// An element of an array of float64, float32, int64 or int32, by its offset in bytes.
DOCC_INLINE double real_at(const docc_value& array, int64_t offset) {
  const char* address = (const char*)array.as.data + offset;
  if (array.dtype == DOCC_FLOAT64) return read<double>(address);
  if (array.dtype == DOCC_FLOAT32) return read<float>(address);
  return array.dtype == DOCC_INT64 ? double(read<int64_t>(address)) : read<int32_t>(address);
}

// The offset of the part of an array that has this number among those of its leading axes.
DOCC_INLINE int64_t offset_of(const docc_value& array, int leading, int64_t number) {
  int64_t offset = 0;
  for (int axis = leading - 1; number; number /= array.shape[axis--]) offset += number % array.shape[axis] * array.strides[axis];
  return offset;
}

// Where the elements of a result go, in C order. It is freed unless it is delivered.
class Result {
  docc_value& value;
  docc_block* block = nullptr;

  __attribute__((noinline)) static docc_block* allocate(size_t bytes) {
    void* memory = malloc(bytes);
    docc_block* block = memory ? (docc_block*)malloc(sizeof(docc_block)) : nullptr;
    if (!block) {
      free(memory);
      throw OutOfMemory();
    }
    *block = {1, memory, bytes, nullptr, free_block};
    return block;
  }

 public:
  char* data;

  DOCC_INLINE Result(docc_value& value, int64_t count) : value(value), data((char*)value.as.bytes) {
    if (value.kind == DOCC_ARRAY) data = (char*)(block = allocate(count * item_size(value.dtype)))->memory;
  }
  Result(const Result&) = delete;
  DOCC_INLINE ~Result() { if (block) free_block(block); }

  template <class T>
  DOCC_INLINE void set(int64_t place, T element) { __builtin_memcpy(data + place * sizeof element, &element, sizeof element); }

  DOCC_INLINE void set_real(int64_t place, double element) {
    if (value.dtype == DOCC_FLOAT64) set(place, element);
    else set(place, float(element));
  }

  DOCC_INLINE void copy(int64_t place, const docc_value& array, int64_t offset) {
    const int size = item_size(value.dtype);
    const char* source = (const char*)array.as.data + offset;
    if (size == 8) set(place, read<int64_t>(source));
    else __builtin_memcpy(data + place * size, source, size);
  }

  DOCC_INLINE bool deliver() {
    if (block) value.as.data = data, value.block = block;
    block = nullptr;
    return true;
  }
};

}  // namespace shortcuts
}  // namespace docc
