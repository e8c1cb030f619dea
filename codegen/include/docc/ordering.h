// Shortcuts for sorting a few real numbers. They decline wherever NumPy's result may depend on its
// algorithm: for what is not finite, for -0.0, and for the order of equal elements.
#pragma once
#include "shortcuts.h"

namespace docc::ordering {

using namespace shortcuts;

// Copies all the elements of an array, and says how many. Zero is for too many, or unsuitable ones.
__attribute__((noinline)) inline int load(const docc_value& array, double* keys, int room) {
  int64_t count = 1;
  for (int axis = 0; axis < array.rank; ++axis) count *= array.shape[axis];
  if (count > room) return 0;
  const int64_t length = array.shape[array.rank - 1], step = array.strides[array.rank - 1];
  const double bound = array.dtype >= DOCC_FLOAT16 ? inf : 0x1p53;
  bool suits = true;
  for (int64_t row = 0, n = 0; n < count; ++row) {
    const int64_t first = offset_of(array, array.rank - 1, row);
    for (int64_t i = 0; i < length; ++i) {
      const double key = keys[n++] = real_at(array, first + i * step);
      suits &= absolute(key) < bound && (key != 0 || !__builtin_signbit(key));
    }
  }
  return suits ? int(count) : 0;
}

// Takes quadratic time, but has no branches.
struct Ranking {
  static constexpr int largest = 128;
  int n;
  // The places of a vector's elements, from the least up. Equal ones keep their order.
  int order[largest];
  bool has_ties = false;

  __attribute__((noinline)) bool of(const docc_value& vector) {
    double keys[largest];
    uint8_t equal_so_far[largest] = {};
    n = load(vector, keys, largest);
    for (int i = 0; i < n; ++i) {
      int64_t below = 0;
      for (int j = 0; j < n; ++j) below += keys[j] < keys[i];
      has_ties |= equal_so_far[below];
      order[below + equal_so_far[below]++] = i;
    }
    return n;
  }
};

// The element that has some place in the order, and the next one.
struct Neighbours {
  static constexpr int largest = 2048;
  int n;
  double keys[largest], low, high;

  explicit Neighbours(const docc_value& array) : n(load(array, keys, largest)) {}

  // Moves those that hold to the front of a range, and says where they end.
  template <class Test>
  DOCC_INLINE int partition(int begin, int end, Test holds) {
    for (int i = begin; i < end; ++i) {
      const double key = keys[i];
      keys[i] = keys[begin], keys[begin] = key;
      begin += holds(key);
    }
    return begin;
  }

  __attribute__((noinline)) void select(int place) {
    for (int begin = 0, end = n; end - begin > 1;) {
      const double pivot = keys[(begin + end) / 2];
      int split = partition(begin, end, [=](double key) { return key < pivot; });
      if (split == begin) {
        split = partition(begin, end, [=](double key) { return key == pivot; });
        if (place < split) break;
      }
      (place < split ? end : begin) = split;
    }
    low = keys[place], high = keys[place + (place + 1 < n)];
    for (int i = place + 2; i < n; ++i) high = keys[i] < high ? keys[i] : high;
  }
};

inline bool sort(const Exchange& call) {
  Ranking ranking;
  if (!ranking.of(*call.given)) return false;
  Result result(*call.received, ranking.n);
  for (int i = 0; i < ranking.n; ++i) result.copy(i, *call.given, ranking.order[i] * call.given->strides[0]);
  return result.deliver();
}

inline bool stable_argsort(const Exchange& call, bool takes_ties = true) {
  Ranking ranking;
  if (!ranking.of(*call.given) || (ranking.has_ties && !takes_ties)) return false;
  Result result(*call.received, ranking.n);
  for (int i = 0; i < ranking.n; ++i) result.set(i, int64_t(ranking.order[i]));
  return result.deliver();
}

inline bool argsort(const Exchange& call) { return stable_argsort(call, false); }

__attribute__((noinline)) inline bool median(const Exchange& call) {
  Neighbours pair(*call.given);
  if (!pair.n) return false;
  pair.select((pair.n - 1) / 2);
  const double sum = call.given->dtype == DOCC_FLOAT32 ? float(pair.low) + float(pair.high) : pair.low + pair.high;
  Result(*call.received, 1).set_real(0, pair.n % 2 ? pair.low : sum / 2);
  return true;
}

// Linear interpolation, from the nearer end.
__attribute__((noinline)) inline bool quantile(const Exchange& call, double whole = 1) {
  const docc_value& q = call.given[1];
  const double fraction = (q.dtype == DOCC_INT64 ? double(q.as.integer) : q.as.real) / whole;
  if (!(0 <= fraction && fraction <= 1) || call.received->dtype != DOCC_FLOAT64) return false;
  Neighbours pair(*call.given);
  if (!pair.n) return false;
  const volatile double place = (pair.n - 1) * fraction;  // rounded, and not fused with what follows
  pair.select(int(place));
  const double beyond = place - int(place), gap = pair.high - pair.low;
  call.received->as.real = beyond < 0.5 ? pair.low + gap * beyond : pair.high - gap * (1 - beyond);
  return gap < inf;
}

inline bool percentile(const Exchange& call) { return quantile(call, 100); }

}  // namespace docc::ordering
