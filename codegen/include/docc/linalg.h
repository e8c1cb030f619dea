// Shortcuts for np.linalg on small real matrices, in double precision as NumPy computes them.
// They decline what is close to singular, so that LAPACK alone decides what raises.
#pragma once
#include "shortcuts.h"

namespace docc::linalg {

using namespace shortcuts;

// Beyond this, LAPACK makes up for the cost of calling it.
constexpr int largest = 20;
constexpr double least_pivot = 0x1p-30, tiny = 0x1p-400, huge = 0x1p400;

struct Square {
  int n;
  double a[largest][largest];

  // Whether every element is of moderate size, which NaN is not.
  bool load(const docc_value& stack, int64_t number) {
    const int rank = stack.rank;
    const int64_t first = offset_of(stack, rank - 2, number), down = stack.strides[rank - 2], across = stack.strides[rank - 1];
    bool moderate = true;
    n = int(stack.shape[rank - 1]);
    for (int i = 0; i < n; ++i) {
      for (int j = 0; j < n; ++j) moderate &= absolute(a[i][j] = real_at(stack, first + i * down + j * across)) < huge;
    }
    return moderate;
  }
};

// Elimination with partial pivoting. Row i of the factors comes from row `origin[i]`.
struct Factors : Square {
  int origin[largest];
  double sign;

  __attribute__((noinline)) bool of(const docc_value& stack, int64_t number) {
    if (!load(stack, number)) return false;
    sign = 1;
    for (int i = 0; i < n; ++i) origin[i] = i;
    double growth[largest];  // How much each pivot magnifies the rounding of later ones, at most.
    for (int k = 0; k < n; ++k) {
      int best = k;
      double above = tiny;  // A pivot far below these is what cancellation has left.
      for (int i = 0; i < k; ++i) above += growth[i] * absolute(a[i][k]);
      for (int i = k + 1; i < n; ++i) best = absolute(a[i][k]) > absolute(a[best][k]) ? i : best;
      if (!(absolute(a[best][k]) > least_pivot * above)) return false;
      if (best != k) exchange(k, best);
      const double reciprocal = 1 / a[k][k];
      growth[k] = 1 + above * absolute(reciprocal);
      for (int i = k + 1; i < n; ++i) {
        const double factor = a[i][k] *= reciprocal;
        for (int j = k + 1; j < n; ++j) a[i][j] -= factor * a[k][j];
      }
    }
    return true;
  }

  void exchange(int one, int other) {
    for (int j = 0; j < n; ++j) {
      const double element = a[one][j];
      a[one][j] = a[other][j], a[other][j] = element;
    }
    const int row = origin[one];
    origin[one] = origin[other], origin[other] = row, sign = -sign;
  }

  // Turns right-hand sides, whose rows are in the order of the factors', into solutions.
  __attribute__((noinline)) void solve(double (*__restrict x)[largest], int columns) const {
    for (int i = 1; i < n; ++i) {
      for (int k = 0; k < i; ++k) {
        for (int j = 0; j < columns; ++j) x[i][j] -= a[i][k] * x[k][j];
      }
    }
    for (int i = n - 1; i >= 0; --i) {
      for (int k = n - 1; k > i; --k) {
        for (int j = 0; j < columns; ++j) x[i][j] -= a[i][k] * x[k][j];
      }
      for (int j = 0; j < columns; ++j) x[i][j] /= a[i][i];
    }
  }

  // False where the product leaves the moderate range on the way.
  bool determinant(double& product) const {
    product = sign;
    for (int k = 0; k < n; ++k) {
      product *= a[k][k];
      if (!(tiny < absolute(product) && absolute(product) < huge)) return false;
    }
    return true;
  }
};

// How many matrices there are, or zero where they are not small and square.
inline int64_t matrices(const docc_value& stack) {
  const int64_t n = stack.shape[stack.rank - 1];
  int64_t count = 0 < n && n <= largest && n == stack.shape[stack.rank - 2];
  for (int axis = 0; axis < stack.rank - 2; ++axis) count *= stack.shape[axis];
  return count < int64_t(1) << 32 ? count : 0;
}

__attribute__((noinline)) inline bool inv(const Exchange& call) {
  const int64_t count = matrices(*call.given);
  if (!count) return false;
  Result result(*call.received, int64_t(call.count()));
  Factors lu;
  double x[largest][largest];
  for (int64_t number = 0, place = 0; number < count; ++number) {
    if (!lu.of(*call.given, number)) return false;
    for (int i = 0; i < lu.n; ++i) {
      for (int j = 0; j < lu.n; ++j) x[i][j] = lu.origin[i] == j;
    }
    lu.solve(x, lu.n);
    for (int i = 0; i < lu.n; ++i) {
      for (int j = 0; j < lu.n; ++j) result.set_real(place++, x[i][j]);
    }
  }
  return result.deliver();
}

// For one matrix, and a vector or a matrix on the right.
__attribute__((noinline)) inline bool solve(const Exchange& call) {
  const docc_value &matrix = call.given[0], &sides = call.given[1];
  const int64_t columns = sides.rank == 1 ? 1 : sides.shape[1], across = sides.rank == 1 ? 0 : sides.strides[1];
  Factors lu;
  if (!matrices(matrix) || sides.shape[0] != matrix.shape[0] || !columns || columns > largest || !lu.of(matrix, 0)) return false;
  double x[largest][largest];
  for (int i = 0; i < lu.n; ++i) {
    for (int j = 0; j < columns; ++j) {
      x[i][j] = real_at(sides, lu.origin[i] * sides.strides[0] + j * across);
      if (!(absolute(x[i][j]) < huge)) return false;
    }
  }
  lu.solve(x, int(columns));
  Result result(*call.received, lu.n * columns);
  for (int i = 0; i < lu.n; ++i) {
    for (int j = 0; j < columns; ++j) result.set_real(i * columns + j, x[i][j]);
  }
  return result.deliver();
}

__attribute__((noinline)) inline bool det(const Exchange& call) {
  const int64_t count = matrices(*call.given);
  if (!count) return false;
  Result result(*call.received, count);
  Factors lu;
  for (int64_t number = 0; number < count; ++number) {
    double product;
    if (!lu.of(*call.given, number) || !lu.determinant(product)) return false;
    result.set_real(number, product);
  }
  return result.deliver();
}

__attribute__((noinline)) inline bool slogdet(const Exchange& call) {
  const int64_t count = matrices(*call.given);
  if (!count) return false;
  Result signs(call.received[0], count), logarithms(call.received[1], count);
  Factors lu;
  for (int64_t number = 0; number < count; ++number) {
    double product;
    if (!lu.of(*call.given, number) || !lu.determinant(product)) return false;
    signs.set_real(number, product < 0 ? -1 : 1);
    logarithms.set_real(number, __builtin_log(absolute(product)));
  }
  return signs.deliver() && logarithms.deliver();
}

// Whether row i of a Cholesky factor leaves the matrix clearly definite. A pivot alone cannot tell,
// as small ones before it magnify its rounding. So this solves for a right side of the diagonal's
// roots, with the signs that make the solution `growth` largest.
inline bool stays_definite(const double* row, int64_t i, double diagonal, double* growth) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t k = 0; k < i; ++k) sum -= row[k] * growth[k];
  growth[i] = (sum + __builtin_copysign(__builtin_sqrt(diagonal), sum)) / row[i];
  return row[i] * row[i] > tiny && growth[i] * growth[i] * least_pivot < 1;
}

// NumPy transposes a matrix for LAPACK, and the factor back, which takes about as long as factoring it.
// Our lower triangle is Fortran's upper one as it lies.
inline bool large_cholesky(const Exchange& call) {
  const docc_value& matrix = *call.given;
  const docc_host* const host = call.site.host;
  const int64_t n = matrix.shape[0];
  if (matrix.rank != 2 || matrix.dtype != DOCC_FLOAT64 || n <= largest || n != matrix.shape[1]) return false;
  using Potrf = void (*)(const char*, const int64_t*, double*, const int64_t*, int64_t*, size_t);
  const auto potrf = host && host->find_blas ? (Potrf)host->find_blas("dpotrf") : nullptr;
  if (!potrf) return false;
  const auto at = [&](int64_t i, int64_t j) { return read<double>((const char*)matrix.as.data + i * matrix.strides[0] + j * matrix.strides[1]); };
  Pool pool;
  Buffer buffer, scratch;
  double *const factor = pool.empty<double>(buffer, n, n), *const growth = pool.empty<double>(scratch, n);
  bool moderate = true;
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j <= i; ++j) moderate &= absolute(factor[i * n + j] = at(i, j)) < huge;
    __builtin_memset(factor + i * n + i + 1, 0, (n - i - 1) * sizeof(double));
  }
  int64_t failed = !moderate;
  if (moderate) potrf("U", &n, factor, &n, &failed, 1);
  for (int64_t i = 0; i < n && !failed; ++i) failed = !stays_definite(factor + i * n, i, at(i, i), growth);
  if (failed) return false;
  Pool::detach(buffer.block);
  call.received->as.data = factor, call.received->block = buffer.block;
  buffer.block = nullptr;
  return true;
}

// The lower factor, from the lower triangle.
__attribute__((noinline)) inline bool cholesky(const Exchange& call) {
  const int64_t count = matrices(*call.given);
  if (!count) return large_cholesky(call);
  Result result(*call.received, int64_t(call.count()));
  Square l;
  double growth[largest];
  for (int64_t number = 0, place = 0; number < count; ++number) {
    if (!l.load(*call.given, number)) return false;
    for (int i = 0; i < l.n; ++i) {
      const double diagonal = l.a[i][i];
      for (int j = 0; j <= i; ++j) {
        double rest = l.a[i][j];
        for (int k = 0; k < j; ++k) rest -= l.a[i][k] * l.a[j][k];
        l.a[i][j] = i == j ? __builtin_sqrt(rest) : rest / l.a[j][j];
      }
      if (!stays_definite(l.a[i], i, diagonal, growth)) return false;
      for (int j = 0; j < l.n; ++j) result.set_real(place++, j <= i ? l.a[i][j] : 0);
    }
  }
  return result.deliver();
}

// Makes a[p][q] zero in a symmetric matrix, by a rotation.
inline void rotate(Square& m, int p, int q) {
  const double off = m.a[p][q], half_gap = (m.a[q][q] - m.a[p][p]) / 2;
  const double tangent = off / (half_gap + __builtin_copysign(__builtin_sqrt(half_gap * half_gap + off * off), half_gap));
  const double cosine = 1 / __builtin_sqrt(1 + tangent * tangent), sine = tangent * cosine;
  const double first = m.a[p][p] - tangent * off, second = m.a[q][q] + tangent * off;
  for (int k = 0; k < m.n; ++k) {
    const double one = m.a[k][p], other = m.a[k][q];
    m.a[k][p] = m.a[p][k] = k == p || k == q ? 0 : cosine * one - sine * other;
    m.a[k][q] = m.a[q][k] = k == p || k == q ? 0 : sine * one + cosine * other;
  }
  m.a[p][p] = first, m.a[q][q] = second;
}

// Jacobi's method on the lower triangle. It pays only for the smallest matrices.
__attribute__((noinline)) inline bool eigvalsh(const Exchange& call) {
  const int64_t count = matrices(*call.given);
  if (!count || call.given->shape[call.given->rank - 1] > 6) return false;
  Result result(*call.received, int64_t(call.count()));
  Square m;
  for (int64_t number = 0; number < count; ++number) {
    if (!m.load(*call.given, number)) return false;
    double size = 0;
    for (int i = 0; i < m.n; ++i) {
      for (int j = 0; j <= i; ++j) size += absolute(m.a[j][i] = m.a[i][j]);
    }
    for (bool again = size > tiny; again;) {
      again = false;
      for (int q = 1; q < m.n; ++q) {
        for (int p = 0; p < q; ++p) {
          if (absolute(m.a[p][q]) > 0x1p-56 * size) rotate(m, p, q), again = true;
        }
      }
    }
    for (int i = 0; i < m.n; ++i) {
      if (!(absolute(m.a[i][i]) > tiny + least_pivot * size)) return false;
      int place = 0;
      for (int j = 0; j < m.n; ++j) place += j < i ? m.a[j][j] <= m.a[i][i] : m.a[j][j] < m.a[i][i];
      result.set_real(number * m.n + place, m.a[i][i]);
    }
  }
  return result.deliver();
}

}  // namespace docc::linalg
