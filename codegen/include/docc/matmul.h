// Matrix products: the host's BLAS on tiles of rows, or a plain loop where that is faster.
#pragma once
#include "matrix.h"
#include "threads.h"
#ifdef DOCC_PROFILE
#include "profile/forks.h"
#endif

namespace docc {

// CBLAS takes real scalars by value and complex ones by address.
template <class T> struct Blas {
  using Scalar = T;
  static constexpr const char* gemm = sizeof(T) == 4 ? "sgemm" : "dgemm";
  static constexpr const char* syrk = sizeof(T) == 4 ? "ssyrk" : "dsyrk";
  static T pass(const T& value) { return value; }
};
template <class T> struct Blas<complex<T>> {
  using Scalar = const void*;
  static constexpr const char* gemm = sizeof(T) == 4 ? "cgemm" : "zgemm";
  static const void* pass(const complex<T>& value) { return &value; }
};

template <class T>
void multiply_by_loops(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, T scale, bool accumulate) {
  const bool scaled = scale != from_real(c.data, 1);
  for (int64_t i = 0; i < c.rows; ++i) {
    if (!accumulate) {
      for (int64_t j = 0; j < c.columns; ++j) c.at(i, j) = from_real(c.data, 0);
    }
    for (int64_t k = 0; k < a.columns; ++k) {
      const T factor = scaled ? scale * a.at(i, k) : a.at(i, k);
      for (int64_t j = 0; j < c.columns; ++j) c.at(i, j) = c.at(i, j) + factor * b.at(k, j);
    }
  }
}

template <class T>
void multiply_by_blas(void* routine, const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, T scale, bool accumulate) {
  using S = typename Blas<T>::Scalar;
  using Gemm = void (*)(int, int, int, int64_t, int64_t, int64_t, S, const T*, int64_t, const T*, int64_t, S, T*, int64_t);
  constexpr int row_major = 101;
  if (!c.has_dense_rows()) return multiply_by_blas(routine, c.transposed(), b.transposed(), a.transposed(), scale, accumulate);
  const T kept = from_real(c.data, accumulate);
  ((Gemm)routine)(row_major, a.blas_transpose(), b.blas_transpose(), c.rows, c.columns, a.columns, Blas<T>::pass(scale), a.data, a.leading(), b.data, b.leading(), Blas<T>::pass(kept), c.data, c.row_stride);
}

// Rows of a @ a.T, as far as the diagonal, and their mirror image.
template <class T>
void symmetric_rows(void* gemm, void* syrk, const Matrix<T>& c, const Matrix<T>& a, T scale, int64_t begin, int64_t end) {
  using Syrk = void (*)(int, int, int, int64_t, int64_t, T, const T*, int64_t, T, T*, int64_t);
  constexpr int row_major = 101, lower = 122;
  constexpr int64_t block = 32;
  const Matrix<T> rows = a.row_tile(begin, end);
  if (begin > 0) {
    const Matrix<T> left = c.row_tile(begin, end).transposed().row_tile(0, begin).transposed();
    multiply_by_blas(gemm, left, rows, a.row_tile(0, begin).transposed(), scale, false);
  }
  ((Syrk)syrk)(row_major, lower, rows.blas_transpose(), rows.rows, rows.columns, scale, rows.data, rows.leading(), 0, &c.at(begin, begin), c.row_stride);
  for (int64_t first = begin; first < end; first += block) {
    const int64_t last = minimum(first + block, end);
    for (int64_t j = 0; j < last; ++j) {
      for (int64_t i = maximum(first, j + 1); i < last; ++i) c.at(j, i) = c.at(i, j);
    }
  }
}

template <class T>
Matrix<T> dense_copy(const Matrix<T>& source, Pool& pool, Buffer& buffer) {
  const Matrix<T> copy{pool.empty<T>(buffer, source.rows, source.columns), source.rows, source.columns, source.columns, 1};
  for (int64_t i = 0; i < source.rows; ++i) {
    for (int64_t j = 0; j < source.columns; ++j) copy.at(i, j) = source.at(i, j);
  }
  return copy;
}

// BLAS runs on our threads and starts none of its own: two pools would fight over the cores.
template <class T>
__attribute__((noinline)) void large_matmul(const docc_host* host, Matrix<T> c, Matrix<T> a, Matrix<T> b, T scale, bool accumulate, bool threaded) {
  // With a scale of zero BLAS skips the product, and would lose its NaNs.
  const bool wants_blas = host && host->find_blas && c.suits_blas() && scale != from_real(c.data, 0);
  void* const routine = wants_blas ? host->find_blas(Blas<T>::gemm) : nullptr;
  Pool pool;
  Buffer left, right;
  if (routine && !a.suits_blas()) a = dense_copy(a, pool, left);
  if (routine && !b.suits_blas()) b = dense_copy(b, pool, right);
  if (routine && c.columns > c.rows) {  // Each thread packs all of b, so let that be the smaller.
    const Matrix<T> first = b.transposed();
    b = a.transposed(), a = first, c = c.transposed();
  }
  const auto tile = [&](int64_t begin, int64_t end) {
    if constexpr (is_float<T>) {
      const bool symmetric = a.data == b.data && a.rows == b.columns && a.row_stride == b.column_stride && a.column_stride == b.row_stride;
      void* const syrk = routine && symmetric && !accumulate && c.has_dense_rows() ? host->find_blas(Blas<T>::syrk) : nullptr;
      if (syrk) {  // Square roots give each tile the same share of the triangle.
        begin = int64_t(sqrt(double(begin) * double(c.rows))), end = int64_t(sqrt(double(end) * double(c.rows)));
        if (begin < end) symmetric_rows(routine, syrk, c, a, scale, begin, end);
        return;
      }
    }
    if (begin == end) return;
    if (routine) multiply_by_blas(routine, c.row_tile(begin, end), a.row_tile(begin, end), b, scale, accumulate);
    else multiply_by_loops(c.row_tile(begin, end), a.row_tile(begin, end), b, scale, accumulate);
  };
  if (routine) host->claim_cores();
#ifdef _OPENMP
  if (threaded && double(c.rows) * double(c.columns) * double(a.columns) > 2e5) {
    DOCC_PROFILED(profile::Fork fork;)
#pragma omp parallel
    {
      DOCC_PROFILED(const profile::Task task(fork);)
      const Share share(0, c.rows);
      tile(share.begin, share.end);
    }
  } else
#endif
    tile(0, c.rows);
  if (routine) host->return_cores();
}

// c = scale * a @ b, or +=.
template <class T>
DOCC_INLINE void matmul(const docc_host* host, Matrix<T> c, Matrix<T> a, Matrix<T> b, T scale, bool accumulate, bool threaded) {
  if (double(c.rows) * double(c.columns) * double(a.columns) <= 128) multiply_by_loops(c, a, b, scale, accumulate);
  else large_matmul(host, c, a, b, scale, accumulate, threaded);
}

}  // namespace docc
