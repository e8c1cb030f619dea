// Matrix products: the host's BLAS on tiles of rows, or our own loops where those are faster.
#pragma once
#include "matrix.h"
#include "thin_products.h"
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

// Each element is summed in a register. `terms` is the inner extent, or zero for any.
template <int terms, class T>
DOCC_INLINE void multiply_by_sums(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, T scale, bool accumulate) {
  const bool scaled = scale != from_real(c.data, 1);
  for (int64_t i = 0; i < c.rows; ++i) {
    for (int64_t j = 0; j < c.columns; ++j) {
      asm("");  // Vectors would only add a prologue to so few iterations.
      T sum = from_real(c.data, 0);
      for (int64_t k = 0; k < (terms ? terms : a.columns); ++k) sum = sum + a.at(i, k) * b.at(k, j);
      c.at(i, j) = (scaled && a.columns ? scale * sum : sum) + (accumulate ? c.at(i, j) : from_real(c.data, 0));
    }
  }
}

template <class T>
void tiny_matmul(const Matrix<T> c, const Matrix<T> a, const Matrix<T> b, T scale, bool accumulate) {
  if (a.columns == 2) multiply_by_sums<2>(c, a, b, scale, accumulate);
  else if (a.columns == 3) multiply_by_sums<3>(c, a, b, scale, accumulate);
  else if (a.columns == 4) multiply_by_sums<4>(c, a, b, scale, accumulate);
  else multiply_by_sums<0>(c, a, b, scale, accumulate);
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
__attribute__((noinline)) Matrix<T> copied(const Matrix<T>& source, T* memory) {
  for (int64_t i = 0; i < source.rows; ++i) {
    for (int64_t j = 0; j < source.columns; ++j) memory[i * source.columns + j] = source.at(i, j);
  }
  return {memory, source.rows, source.columns, source.columns, 1};
}

template <class T>
bool is_worth_threads(const Matrix<T>& c, const Matrix<T>& a, bool threaded) {
  return threaded && double(c.rows) * double(c.columns) * double(a.columns) > 2e5;
}

template <class Tile>
void in_tiles(int64_t count, [[maybe_unused]] bool on_threads, const Tile& tile) {
#ifdef _OPENMP
  if (on_threads) {
    DOCC_PROFILED(profile::Fork fork;)
#pragma omp parallel
    {
      DOCC_PROFILED(const profile::Task task(fork);)
      const Share share(0, count);
      tile(share.begin, share.end);
    }
    return;
  }
#endif
  tile(0, count);
}

// Returns whether the product suited the kernels for thin matrices, and is done.
template <class T>
bool multiply_if_thin(Matrix<T> c, Matrix<T> a, Matrix<T> b, T scale, bool accumulate, bool threaded) {
  if (c.column_stride != 1) {
    const Matrix<T> first = b.transposed();
    b = a.transposed(), a = first, c = c.transposed();
  }
  T copy[thin::small_bytes / sizeof(T)];
  if (b.column_stride != 1 && thin::is_small(b) && (c.rows >= 4 * thin::tile_rows || b.rows * b.columns <= 256)) {
    b = copied(b, copy);
  }
  if (!thin::suits(c, b)) return false;
  constexpr int64_t line = 128 / sizeof(T);  // Threads share no line of c, nor a strip.
  const bool by_rows = thin::is_small(b);
  in_tiles(by_rows ? c.rows : (c.columns + line - 1) / line, is_worth_threads(c, a, threaded), [&](int64_t begin, int64_t end) __attribute__((noinline)) {
    if (begin == end) return;
    const int64_t left = begin * line, width = (end - begin) * line;
    if (by_rows) thin::multiply(c.row_tile(begin, end), a.row_tile(begin, end), b, scale, accumulate);
    else thin::multiply(c.part(0, c.rows, left, width), a, b.part(0, b.rows, left, width), scale, accumulate);
  });
  return true;
}

// A thread packs the rows and the columns of its tile, so with many threads the tiles should be square.
template <class T>
int64_t strips_of_columns([[maybe_unused]] const Matrix<T>& c) {
  int64_t best = 1;
#ifdef _OPENMP
  const int64_t threads = omp_get_max_threads();
  const auto packed = [&](int64_t across) { return c.columns / across + c.rows / (threads / across); };
  for (int64_t across = 2; across <= minimum(threads, c.columns); ++across) {
    if (threads % across == 0 && packed(across) < packed(best)) best = across;
  }
#endif
  return best;
}

// BLAS runs on our threads and starts none of its own: two pools would fight over the cores.
template <class T>
__attribute__((noinline)) void large_matmul(const docc_host* host, Matrix<T> c, Matrix<T> a, Matrix<T> b, T scale, bool accumulate, bool threaded) {
  if constexpr (is_float<T>) {
    if (multiply_if_thin(c, a, b, scale, accumulate, threaded)) return;
  }
  // With a scale of zero BLAS skips the product, and would lose its NaNs.
  const bool wants_blas = host && host->find_blas && c.suits_blas() && scale != from_real(c.data, 0);
  void* const routine = wants_blas ? host->find_blas(Blas<T>::gemm) : nullptr;
  Pool pool;
  Buffer left, right;
  if (routine && !a.suits_blas()) a = copied(a, pool.empty<T>(left, a.rows, a.columns));
  if (routine && !b.suits_blas()) b = copied(b, pool.empty<T>(right, b.rows, b.columns));
  if (routine && c.columns > c.rows) {  // Each thread packs all of b, so let that be the smaller.
    const Matrix<T> first = b.transposed();
    b = a.transposed(), a = first, c = c.transposed();
  }
  const bool is_symmetric = a.data == b.data && a.rows == b.columns && a.row_stride == b.column_stride && a.column_stride == b.row_stride;
  const auto tile = [&](int64_t begin, int64_t end, int64_t first_column, int64_t width) {
    if constexpr (is_float<T>) {
      void* const syrk = routine && is_symmetric && !accumulate && c.has_dense_rows() ? host->find_blas(Blas<T>::syrk) : nullptr;
      if (syrk) {  // Square roots give each tile the same share of the triangle.
        begin = int64_t(sqrt(double(begin) * double(c.rows))), end = int64_t(sqrt(double(end) * double(c.rows)));
        if (begin < end) symmetric_rows(routine, syrk, c, a, scale, begin, end);
        return;
      }
    }
    if (begin == end) return;
    const Matrix<T> own = c.part(begin, end - begin, first_column, width), columns = b.part(0, b.rows, first_column, width);
    if (routine) multiply_by_blas(routine, own, a.row_tile(begin, end), columns, scale, accumulate);
    else multiply_by_loops(own, a.row_tile(begin, end), columns, scale, accumulate);
  };
  if (routine) host->claim_cores();
  const bool on_threads = is_worth_threads(c, a, threaded);
  const int64_t across = on_threads && !is_symmetric ? strips_of_columns(c) : 1;
  in_tiles(across * c.rows, on_threads, [&](int64_t begin, int64_t end) __attribute__((noinline)) {
    for (int64_t strip = begin / c.rows; strip * c.rows < end; ++strip) {
      const int64_t left = c.columns * strip / across, right = c.columns * (strip + 1) / across;
      tile(maximum<int64_t>(begin - strip * c.rows, 0), minimum(end - strip * c.rows, c.rows), left, right - left);
    }
  });
  if (routine) host->return_cores();
}

// c = scale * a @ b, or +=.
template <class T>
DOCC_INLINE void matmul(const docc_host* host, Matrix<T> c, Matrix<T> a, Matrix<T> b, T scale, bool accumulate, bool threaded) {
  if (double(c.rows) * double(c.columns) * double(a.columns) <= 128) tiny_matmul(c, a, b, scale, accumulate);
  else large_matmul(host, c, a, b, scale, accumulate, threaded);
}

}  // namespace docc
