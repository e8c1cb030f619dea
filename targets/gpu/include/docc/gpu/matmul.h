// Matrix products: cuBLAS or rocBLAS where one is installed and the layout suits it, else our own kernel.
#pragma once
#include "runtime.h"

#include <docc/matrix.h>

#include "blas.h"

namespace docc::gpu {

// A block of 16 x 16 threads computes a square tile. Each thread keeps `reach` x `reach` sums in
// registers, 16 apart, so that neighbouring threads use neighbouring banks and addresses.
template <class T>
struct Tiling {
  static constexpr int threads = 256, reach = sizeof(T) <= 4 ? 8 : 4, side = 16 * reach;
  static constexpr int depth = 8, loads = side * depth / threads;
  using Slab = T[depth][side + 1];

  // One thread's share of `depth` columns of some rows. It is fetched while the last is multiplied.
  struct Share {
    T values[loads];

    // Neighbouring threads take neighbouring elements, whichever way the matrix lies.
    __device__ __forceinline__ static void locate(const Matrix<T>& source, int load, int& row, int& column) {
      const int flat = load * threads + threadIdx.x;
      const bool along_rows = magnitude(source.column_stride) <= magnitude(source.row_stride);
      row = along_rows ? flat / depth : flat % side;
      column = along_rows ? flat % depth : flat / side;
    }

    __device__ __forceinline__ void fetch(const Matrix<T>& source, int64_t top, int64_t left, int64_t end) {
#pragma unroll
      for (int load = 0, row, column; load < loads; ++load) {
        locate(source, load, row, column);
        values[load] = top + row < source.rows && left + column < end ? source.at(top + row, left + column) : from_real(values, 0);
      }
    }

    __device__ __forceinline__ void put(const Matrix<T>& source, Slab& slab) const {
#pragma unroll
      for (int load = 0, row, column; load < loads; ++load) {
        locate(source, load, row, column);
        slab[column][row] = values[load];
      }
    }
  };
};

template <class T>
__device__ __forceinline__ void store_product(T& element, T sum, T scale, bool accumulate) {
  if (scale != from_real(&sum, 1)) sum = scale * sum;
  element = accumulate ? element + sum : sum;
}

// c = a @ bt.T. With several parts of the inner axis, part y goes to the y-th matrix after c.
template <class T>
__global__ void __launch_bounds__(256, 1) multiply_tiles(Matrix<T> c, Matrix<T> a, Matrix<T> bt, int64_t part, T scale, bool accumulate) {
  using Tile = Tiling<T>;
  __shared__ typename Tile::Slab left, right;
  const unsigned across = unsigned((c.columns - 1) / Tile::side + 1);
  const int64_t top = int64_t(blockIdx.x / across) * Tile::side, first = int64_t(blockIdx.x % across) * Tile::side;
  const int64_t begin = blockIdx.y * part, end = minimum(begin + part, a.columns);
  const int y = threadIdx.x / 16, x = threadIdx.x % 16;

  T sums[Tile::reach][Tile::reach] = {};
  typename Tile::Share of_a, of_b;
  of_a.fetch(a, top, begin, end);
  of_b.fetch(bt, first, begin, end);
  for (int64_t k = begin; k < end; k += Tile::depth) {
    of_a.put(a, left);
    of_b.put(bt, right);
    __syncthreads();
    of_a.fetch(a, top, k + Tile::depth, end);
    of_b.fetch(bt, first, k + Tile::depth, end);
    if (top + y < c.rows && first + x < c.columns) {
#pragma unroll 2
      for (int step = 0; step < Tile::depth; ++step) {
#pragma unroll
        for (int i = 0; i < Tile::reach; ++i) {
#pragma unroll
          for (int j = 0; j < Tile::reach; ++j) sums[i][j] = sums[i][j] + left[step][y + 16 * i] * right[step][x + 16 * j];
        }
      }
    }
    __syncthreads();
  }

  c.data += blockIdx.y * c.rows * c.columns;
#pragma unroll
  for (int i = 0; i < Tile::reach; ++i) {
#pragma unroll
    for (int j = 0; j < Tile::reach; ++j) {
      const int64_t row = top + y + 16 * i, column = first + x + 16 * j;
      if (row < c.rows && column < c.columns) store_product(c.at(row, column), sums[i][j], scale, accumulate);
    }
  }
}

template <class T>
__global__ void __launch_bounds__(256, 1) add_parts(Matrix<T> c, const T* parts, int count, T scale, bool accumulate) {
  const int64_t size = c.rows * c.columns, i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= size) return;
  T sum = parts[i];
  for (int part = 1; part < count; ++part) sum = sum + parts[part * size + i];
  store_product(c.at(i / c.columns, i % c.columns), sum, scale, accumulate);
}

template <class T>
void multiply_by_tiles(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, T scale, bool accumulate, device::Place place) {
  using Tile = Tiling<T>;
  constexpr int64_t shortest_part = 512;
  const int64_t tiles = ((c.rows - 1) / Tile::side + 1) * ((c.columns - 1) / Tile::side + 1);
  // Too few tiles to fill the device share out the inner axis instead.
  const int64_t wanted = minimum<int64_t>(2 * device::processors() / tiles, a.columns / shortest_part);
  if (wanted < 2) return launch("multiply_tiles", place, multiply_tiles<T>, tiles, Tile::threads, 0, c, a, b.transposed(), a.columns, scale, accumulate);
  const int64_t part = (a.columns - 1) / wanted + 1, size = c.rows * c.columns;
  const device::Memory parts(wanted * size * sizeof(T), place);
  const Matrix<T> first{parts.data<T>(), c.rows, c.columns, c.columns, 1};
  launch("multiply_tiles", place, multiply_tiles<T>, dim3(tiles, wanted), Tile::threads, 0, first, a, b.transposed(), part, from_real(c.data, 1), false);
  launch("add_parts", place, add_parts<T>, (size - 1) / 256 + 1, 256, 0, c, first.data, wanted, scale, accumulate);
}

template <class T> constexpr char blas_type = 0;
template <> constexpr inline char blas_type<float> = 's';
template <> constexpr inline char blas_type<double> = 'd';
template <> constexpr inline char blas_type<complex64> = 'c';
template <> constexpr inline char blas_type<complex128> = 'z';

// Whether it has been done. To a column-major library, c.T = b.T @ a.T lies as c = a @ b does to us.
template <class T>
bool multiply_by_blas(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, T scale, bool accumulate, device::Place place) {
  constexpr double worth_loading = 1 << 18;
  const auto suits = [](const Matrix<T>& m) {
    return m.suits_blas() && (m.rows | m.columns | m.leading()) <= INT32_MAX && uintptr_t(m.data) % sizeof(T) == 0;
  };
  // With a scale of zero BLAS skips the product, and would lose its NaNs.
  if (!blas_type<T> || double(c.rows) * double(c.columns) * double(a.columns) < worth_loading || scale == from_real(c.data, 0)) return false;
  if (!c.has_dense_rows() || !suits(c) || !suits(a) || !suits(b)) return false;
  alignas(16) const T scalars[] = {scale, from_real(c.data, accumulate)};
  DOCC_PROFILED(profile::DeviceSpan span(profile::kernel, device::thread().line);)
  const int status = docc_gpu_gemm(blas_type<T>, !b.has_dense_rows(), !a.has_dense_rows(), c.columns, c.rows, a.columns, scalars, b.data, b.leading(), a.data, a.leading(), scalars + 1, c.data, c.row_stride);
  DOCC_PROFILED(if (status == DOCC_NO_BLAS) span.cancel();)
  if (status != DOCC_NO_BLAS) device::check(status, "a matrix product", place);
  return status != DOCC_NO_BLAS;
}

// c = scale * a @ b, or +=, on device memory. c must overlap neither.
template <class T>
void matmul(Matrix<T> c, Matrix<T> a, Matrix<T> b, T scale, bool accumulate, device::Place place = device::Place::here()) {
  if (!c.rows || !c.columns) return;
  if (magnitude(c.column_stride) > magnitude(c.row_stride)) {
    const Matrix<T> first = b.transposed();
    b = a.transposed(), a = first, c = c.transposed();
  }
  if (!multiply_by_blas(c, a, b, scale, accumulate, place)) multiply_by_tiles(c, a, b, scale, accumulate, place);
}

}  // namespace docc::gpu
