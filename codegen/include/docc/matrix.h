// A view of a matrix, with its strides in elements.
#pragma once
#include "complex.h"

namespace docc {

template <class T>
struct Matrix {
  T* data;
  int64_t rows, row_stride, columns, column_stride;

  DOCC_SCALAR T& at(int64_t i, int64_t j) const { return data[i * row_stride + j * column_stride]; }
  Matrix transposed() const { return {data, columns, column_stride, rows, row_stride}; }
  Matrix row_tile(int64_t begin, int64_t end) const {
    return {data + begin * row_stride, end - begin, row_stride, columns, column_stride};
  }
  // From element (i, j) on, at most so high and wide.
  Matrix part(int64_t i, int64_t height, int64_t j, int64_t width) const {
    return {&at(i, j), minimum(height, rows - i), row_stride, minimum(width, columns - j), column_stride};
  }
  bool has_dense_rows() const { return column_stride == 1 && row_stride >= columns; }
  bool suits_blas() const { return has_dense_rows() || transposed().has_dense_rows(); }
  int64_t leading() const { return has_dense_rows() ? row_stride : column_stride; }
  int blas_transpose() const { return has_dense_rows() ? 111 : 112; }
};

template <class T> DOCC_SCALAR T from_real(T*, int value) { return T(value); }
template <class T> DOCC_SCALAR complex<T> from_real(complex<T>*, int value) { return {T(value), 0}; }

}  // namespace docc
