// Accumulating into elements that many threads reach.
#pragma once
#include "teams.h"

namespace docc::gpu {

template <int bytes> struct WordOf { using Type = unsigned; };
template <> struct WordOf<8> { using Type = unsigned long long; };

// The low bytes, where the sizes differ.
template <class To, class From>
DOCC_IN_KERNEL To same_bits(From value) {
  To result{};
  __builtin_memcpy(&result, &value, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return result;
}

// A narrow element is swapped with the rest of its aligned word, which stays as it is.
template <class T, class Combine>
DOCC_IN_KERNEL void atomic(T* element, T value, Combine combine) {
  using Word = typename WordOf<sizeof(T)>::Type;
  const int lead = uintptr_t(element) % sizeof(Word), shift = 8 * lead;
  constexpr Word mask = ~Word(0) >> 8 * (sizeof(Word) - sizeof(T));
  Word* const word = (Word*)((char*)element - lead);
  for (Word seen = *(volatile Word*)word;;) {
    const Word bits = same_bits<Word>(T(combine(same_bits<T>(seen >> shift), value)));
    const Word wanted = (seen & ~(mask << shift)) | bits << shift;
    const Word found = wanted == seen ? seen : atomicCAS(word, seen, wanted);
    if (found == seen) return;
    seen = found;
  }
}

// The operation for which the hardware has instructions.
struct Add {};

DOCC_IN_KERNEL void atomic(float* element, float value, Add) { atomicAdd(element, value); }
DOCC_IN_KERNEL void atomic(double* element, double value, Add) { atomicAdd(element, value); }

template <class T>
DOCC_IN_KERNEL void atomic(T* element, T value, Add) {
  if constexpr (__is_class(T)) {
    atomic(&element->re, value.re, Add());
    atomic(&element->im, value.im, Add());
  } else {
    using Word = typename WordOf<sizeof(T)>::Type;
    atomicAdd((Word*)element, Word(value));
  }
}

// A small array of accumulators, of which each block has a copy in shared memory: atomics on the
// same few addresses would otherwise queue up for the whole device.
struct Bins {
  int count, shared_offset;  // A count of zero means no copy.

  // Where to accumulate.
  template <class T>
  DOCC_IN_KERNEL T* open(T* array, T identity) const {
    if (!count) return array;
    T* const copy = (T*)(dynamic_shared() + shared_offset);
    for (int bin = threadIdx.x; bin < count; bin += block_size) copy[bin] = identity;
    __syncthreads();
    return copy;
  }

  template <class T, class Combine>
  DOCC_IN_KERNEL void close(T* array, T identity, Combine combine) const {
    if (!count) return;
    using Word = typename WordOf<sizeof(T)>::Type;
    const T* const copy = (T*)(dynamic_shared() + shared_offset);
    __syncthreads();
    for (int bin = threadIdx.x; bin < count; bin += block_size) {
      if (same_bits<Word>(copy[bin]) != same_bits<Word>(identity)) atomic(array + bin, copy[bin], combine);
    }
  }
};

}  // namespace docc::gpu
