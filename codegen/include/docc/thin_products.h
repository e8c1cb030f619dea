// Real matrix products with few rows or few terms. BLAS copies its operands into panels first,
// which then costs more than the arithmetic. These read them where they are.
#pragma once
#include "matrix.h"

namespace docc::thin {

#ifdef __AVX512VBMI2__
constexpr int vector_bytes = 64;
#elif defined(__AVX__)
constexpr int vector_bytes = 32;
#else
constexpr int vector_bytes = 16;
#endif
constexpr int tile_rows = 4, most_rows = 12;
// A right operand of this size stays in the nearest cache.
constexpr int small_bytes = 16384;

// Columns from `first` on, in strips of `count` vectors of `lanes`. Returns the first one left.
template <class T, int lanes, int count>
DOCC_INLINE int64_t strips(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, T scale, bool accumulate, int64_t first) {
  typedef T Vector __attribute__((vector_size(lanes * sizeof(T)), aligned(sizeof(T)), may_alias));
  for (; first + lanes * count <= c.columns; first += lanes * count) {
    for (int64_t top = 0; top < c.rows; top += tile_rows) {
      const T* left[tile_rows];
      Vector sums[tile_rows][count];
      for (int i = 0; i < tile_rows; ++i) {
        left[i] = &a.at(minimum(top + i, c.rows - 1), 0);
        for (int v = 0; v < count; ++v) sums[i][v] = Vector{};
      }
      for (int64_t k = 0; k < a.columns; ++k) {
        const Vector* const right = (const Vector*)(b.data + k * b.row_stride + first);
        if (count > 1) __builtin_prefetch(right + 2 * count);
        for (int i = 0; i < tile_rows; ++i) {
          for (int v = 0; v < count; ++v) sums[i][v] += left[i][k * a.column_stride] * right[v];
        }
      }
      for (int i = 0; i < tile_rows; ++i) {
        if (top + i >= c.rows) break;
        Vector* const out = (Vector*)(c.data + (top + i) * c.row_stride + first);
        for (int v = 0; v < count; ++v) out[v] = scale * sums[i][v] + (accumulate ? out[v] : Vector{});
      }
    }
  }
  return first;
}

// The rows of b and c are dense.
template <class T>
__attribute__((noinline)) void block(const Matrix<T> c, const Matrix<T> a, const Matrix<T> b, T scale, bool accumulate) {
  constexpr int lanes = vector_bytes / sizeof(T);
  int64_t first = strips<T, lanes, 2>(c, a, b, scale, accumulate, 0);
  if constexpr (vector_bytes > 32) first = strips<T, lanes / 2, 1>(c, a, b, scale, accumulate, first);
  first = strips<T, 16 / sizeof(T), 1>(c, a, b, scale, accumulate, first);
  strips<T, 1, 1>(c, a, b, scale, accumulate, first);
}

template <class T> bool is_small(const Matrix<T>& b) { return b.rows * b.columns <= int64_t(small_bytes / sizeof(T)); }

template <class T>
bool suits(const Matrix<T>& c, const Matrix<T>& b) {
  // Very long sums go to BLAS, whose longer blocks keep them accurate.
  return c.column_stride == 1 && b.column_stride == 1 && (is_small(b) || (c.rows <= most_rows && b.rows <= 65536));
}

// Follows only as many rows of b at a time as the processor can fetch ahead.
template <class T>
void multiply(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, T scale, bool accumulate) {
  constexpr int64_t height = 32, width = 16384 / sizeof(T);
  const int64_t depth = b.columns * sizeof(T) <= 512 ? 256 : 16;
  for (int64_t i = 0; i < c.rows; i += height) {
    for (int64_t j = 0; j < c.columns; j += width) {
      for (int64_t k = 0; k < a.columns; k += depth) {
        block(c.part(i, height, j, width), a.part(i, height, k, depth), b.part(k, depth, j, width), scale, accumulate || k > 0);
      }
    }
  }
}

}  // namespace docc::thin
