// Shortcuts for sorting a few real numbers. They decline wherever NumPy's result may depend on its
// algorithm: for NaN, for a negative zero, and for the order of equal elements.
#pragma once
#include "shortcuts.h"

namespace docc::ordering {

using namespace shortcuts;

// Ranking takes quadratic time, but has no branches.
constexpr int largest = 128;

struct Ranking {
  int n = 0;
  double keys[largest];
  int64_t offsets[largest];
  // The places of the elements, from the least up. Equal ones keep their order.
  int order[largest];
  bool has_ties = false;

  // Of all the elements of an array.
  __attribute__((noinline)) bool of(const docc_value& array) {
    int64_t count = 1;
    for (int axis = 0; axis < array.rank; ++axis) count *= array.shape[axis];
    if (!count || count > largest) return false;
    const int64_t length = array.shape[array.rank - 1], step = array.strides[array.rank - 1];
    const bool is_float = array.dtype >= DOCC_FLOAT16;
    for (int64_t row = 0; n < count; ++row) {
      const int64_t first = offset_of(array, array.rank - 1, row);
      for (int64_t i = 0; i < length; ++i, ++n) {
        const double key = keys[n] = real_at(array, offsets[n] = first + i * step);
        if (is_float ? key != key || (key == 0 && __builtin_signbit(key)) : absolute(key) >= 0x1p53) return false;
      }
    }
    int equal_so_far[largest] = {};
    for (int i = 0; i < n; ++i) {
      int64_t below = 0;
      for (int j = 0; j < n; ++j) below += keys[j] < keys[i];
      has_ties |= equal_so_far[below];
      order[below + equal_so_far[below]++] = i;
    }
    return true;
  }
};

inline bool sort(const Exchange& call) {
  Ranking ranking;
  if (!ranking.of(*call.given)) return false;
  Result result(*call.received, ranking.n);
  for (int i = 0; i < ranking.n; ++i) result.copy(i, *call.given, ranking.offsets[ranking.order[i]]);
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

inline bool median(const Exchange& call) {
  Ranking ranking;
  if (!ranking.of(*call.given)) return false;
  const double low = ranking.keys[ranking.order[(ranking.n - 1) / 2]], high = ranking.keys[ranking.order[ranking.n / 2]];
  const double sum = call.given->dtype == DOCC_FLOAT32 ? float(low) + float(high) : low + high;
  Result(*call.received, 1).set_real(0, ranking.n % 2 ? low : sum / 2);
  return true;
}

}  // namespace docc::ordering
