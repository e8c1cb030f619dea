// A shortcut for np.polyfit. It declines a fit so ill-conditioned that the method would show.
#pragma once
#include "shortcuts.h"

namespace docc::fitting {

using namespace shortcuts;

constexpr int most_terms = 8;
constexpr double worst_condition = 1e5;

__attribute__((noinline)) inline double dot(const double* a, const double* b, int64_t n) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t i = 0; i < n; ++i) sum += a[i] * b[i];
  return sum;
}

// Modified Gram-Schmidt on the powers of x, with y as a last column.
__attribute__((noinline)) inline bool polyfit(const Exchange& call) {
  const docc_value &x = call.given[0], &y = call.given[1];
  const int64_t n = x.shape[0], degree = call.given[2].as.integer;
  if (degree < 0 || degree >= most_terms || n <= degree || n > 1 << 22 || n != y.shape[0]) return false;
  const int terms = int(degree) + 1;
  Pool pool;
  Buffer buffer;
  double* const columns = pool.empty<double>(buffer, int64_t(terms + 1), n);
  const auto column = [&](int k) { return columns + k * n; };
  for (int64_t i = 0; i < n; ++i) {
    const double base = read<double>((const char*)x.as.data + i * x.strides[0]);
    double power = 1;
    for (int k = 0; k < terms; ++k, power *= base) column(k)[i] = power;
    column(terms)[i] = read<double>((const char*)y.as.data + i * y.strides[0]);
  }
  const double size = dot(column(terms), column(terms), n);
  if (!(0x1p-400 < size && size < 0x1p400)) return false;
  // The powers are orthogonal columns times a unit triangle. Then come the coefficients of y.
  double triangle[most_terms][most_terms + 1], before[most_terms], after[most_terms];
  for (int k = 0; k < terms; ++k) before[k] = dot(column(k), column(k), n);
  for (int k = 0; k < terms; ++k) {
    after[k] = k ? dot(column(k), column(k), n) : before[k];
    if (!(0x1p-400 < after[k] && before[k] < 0x1p400)) return false;
    for (int j = k + 1; j <= terms; ++j) {
      const double *__restrict along = column(k), share = triangle[k][j] = dot(along, column(j), n) / after[k];
      double* __restrict rest = column(j);
      for (int64_t i = 0; i < n; ++i) rest[i] -= share * along[i];
    }
  }
  // Back substitution gives the columns of the inverse, for its norm, and last the solution.
  double solution[most_terms], inverse_squared = 0;
  for (int j = 0; j <= terms; ++j) {
    for (int k = terms - 1; k >= 0; --k) {
      solution[k] = j == terms ? triangle[k][terms] : j == k;
      for (int later = k + 1; later < terms; ++later) solution[k] -= triangle[k][later] * solution[later];
      if (j < terms) inverse_squared += solution[k] * solution[k] * before[k] / after[j];
      if (!isfinite(solution[k])) return false;
    }
  }
  if (!(terms * inverse_squared < worst_condition * worst_condition)) return false;
  Result result(*call.received, terms);
  for (int k = 0; k < terms; ++k) result.set(terms - 1 - k, solution[k]);
  return result.deliver();
}

}  // namespace docc::fitting
