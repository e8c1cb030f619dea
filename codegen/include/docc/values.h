// Reading and writing the values of the C interface, raising, and calling the host.
#pragma once
#include "memory.h"

namespace docc {

struct Raised { docc_status status; };
struct Axis { int64_t extent, stride; };

template <class T>
DOCC_INLINE T scalar(const docc_value& value) {
  T result;
  __builtin_memcpy(&result, value.as.bytes, sizeof result);
  return result;
}

// Appends values in prefix order.
struct Writer {
  docc_value* next;

  DOCC_INLINE docc_value& add(docc_kind kind) {
    next->kind = kind;
    return *next++;
  }

  template <class T>
  DOCC_INLINE Writer& scalar(docc_kind kind, docc_dtype dtype, T number) {
    next->dtype = dtype;
    __builtin_memcpy(add(kind).as.bytes, &number, sizeof number);
    return *this;
  }

  DOCC_INLINE Writer& none() { add(DOCC_NONE); return *this; }
  DOCC_INLINE Writer& literal(const char* text) { add(DOCC_LITERAL).as.text = text; return *this; }
  DOCC_INLINE Writer& pack(docc_kind kind, int count) { add(kind).as.integer = count; return *this; }

  template <class... Axes>
  DOCC_INLINE Writer& array(docc_dtype dtype, const void* data, const Buffer& buffer, int flags, Axes... list) {
    const Axis axes[] = {list..., {}};
    return describe(dtype, data, buffer.block, flags, sizeof...(list), axes);
  }

  __attribute__((noinline)) Writer& describe(docc_dtype dtype, const void* data, docc_block* block, int flags, int rank, const Axis* axes) {
    docc_value& value = add(DOCC_ARRAY);
    value.dtype = dtype;
    value.as.data = (void*)data;
    value.rank = rank;
    value.flags = flags;
    value.block = block;
    for (int axis = 0; axis < rank; ++axis) {
      value.shape[axis] = axes[axis].extent;
      value.strides[axis] = axes[axis].stride;
    }
    if (block) {
      Pool::detach(block);
      __atomic_add_fetch(&block->references, 1, __ATOMIC_RELAXED);
    }
    return *this;
  }
};

inline docc_status record(docc_error* error, const char* exception, const char* message, const char* file, int line, int count) {
  error->exception = exception;
  error->message = message;
  error->file = file;
  error->line = line;
  error->count = count;
  return DOCC_RAISED;
}

// The values of the message have been written to the record.
[[noreturn]] __attribute__((cold, noinline)) inline void raise(docc_error* error, const char* exception, const char* message, const char* file, int line, int count) {
  throw Raised{record(error, exception, message, file, line, count)};
}

// The status for the exception that is being handled.
__attribute__((cold, noinline)) inline docc_status caught(docc_error* error) {
  try {
    throw;
  } catch (Raised raised) {
    return raised.status;
  } catch (ArrayTooLarge) {
    return record(error, "builtins:ValueError", "array is too big", "", 0, 0);
  } catch (...) {
    return record(error, "builtins:MemoryError", "unable to allocate an array", "", 0, 0);
  }
}

inline void call_host(const docc_host* host, docc_error* error, const char* function, int argument_count, docc_value* arguments, int result_count, docc_value* results) {
  if (!host || !host->call) raise(error, "builtins:RuntimeError", "this function calls NumPy, and needs a host", "", 0, 0);
  DOCC_PROFILED(const profile::Phase phase(profile::routine, 4);)
  if (host->call(host, function, argument_count, arguments, result_count, results)) throw Raised{DOCC_HOST_RAISED};
}

// The bytes from the first element of an array to its last.
struct Span {
  const char *begin, *end;

  DOCC_INLINE Span(const docc_value& array, int rank, int64_t item) {
    begin = (const char*)array.as.data;
    end = begin + item;
    bool empty = false;
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t reach = (array.shape[axis] - 1) * array.strides[axis];
      (reach < 0 ? begin : end) += reach;
      empty |= array.shape[axis] == 0;
    }
    if (empty) begin = end = nullptr;
  }

  DOCC_INLINE bool apart_from(const Span& other) const { return end <= other.begin || other.end <= begin; }
};

// Whether no two elements of an array share memory. The axes are given fastest first.
template <class... Axes>
DOCC_INLINE bool elements_apart(const docc_value& array, int64_t item, Axes... fastest_first) {
  const int axes[] = {fastest_first...};
  int64_t covered = item;
  for (int axis : axes) {
    const int64_t stride = array.strides[axis] < 0 ? -array.strides[axis] : array.strides[axis];
    if (stride < covered) return false;
    covered += (array.shape[axis] - 1) * stride;
  }
  return true;
}

}  // namespace docc
