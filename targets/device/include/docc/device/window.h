// The bytes of an array that came from outside: rows of `row` bytes, at positive strides that do
// not grow from one axis to the next.
#pragma once
#include <docc/values.h>

namespace docc::device {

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

}  // namespace docc::device
