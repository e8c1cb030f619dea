// One core's part of a matrix product. Its loads, multiplications and stores count as one pipe, M.
#pragma once
#include "global_memory.h"

namespace docc::npu {

struct Matrix {
  Type type;
  Span span;
  Allocation* allocation;

  Matrix(const Global& tensor, Type type, int64_t rows, int64_t columns, int64_t pitch, bool any_pitch, const char* role) : type(type) {
    if (columns > pitch) fault("the %s has rows of %ld in an original shape with rows of %ld", role, columns, pitch);
    if (pitch > 65535 && !any_pitch) fault("the %s has rows of %ld elements, and more than 65535 need intrinsicsCheck", role, pitch);
    span = {tensor.at, columns * size_of(type), rows, pitch * size_of(type)};
    allocation = &allocation_of(tensor, span, size_of(type), role);
  }

  void access(Core& core, Use use) const {
    issue(core, M, span.rows * span.bytes, allocation, &span);
    transfer(core, *allocation, span, use);
  }

  // Dense and row-major.
  template <class Wide>
  std::vector<Wide> values(bool transposed) const {
    const int64_t columns = span.bytes / size_of(type);
    std::vector<Wide> all(span.rows * columns), row(columns);
    for (int64_t i = 0; i < span.rows; ++i) {
      widen(type, allocation->bytes_at(span.start + i * span.pitch), row.data(), columns);
      for (int64_t j = 0; j < columns; ++j) all[transposed ? j * span.rows + i : i * columns + j] = row[j];
    }
    return all;
  }
};

template <class Wide>
void multiply_as(const Product& product, const Matrix& a, const Matrix& b, const Matrix* bias, const Matrix& c, Atomic mode) {
  const std::vector<Wide> left = a.values<Wide>(product.factors.a_transposed), right = b.values<Wide>(product.factors.b_transposed);
  const std::vector<Wide> start = bias ? bias->values<Wide>(false) : std::vector<Wide>(product.n);
  std::vector<char> stored(c.span.bytes);
  for (int64_t i = 0; i < product.m && !run->expired; ++i) {
    std::vector<Wide> sums = start;
    for (int64_t k = 0; k < product.k; ++k) {
      const Wide factor = left[i * product.k + k];
#pragma omp simd
      for (int64_t j = 0; j < product.n; ++j) sums[j] += factor * right[k * product.n + j];
    }
    narrow_to(c.type, sums.data(), stored.data(), product.n);
    deposit(mode, c.type, c.allocation->bytes_at(c.span.start + i * c.span.pitch), stored.data(), c.span.bytes);
  }
}

void multiply(const Product& product, const Global& result, Atomic mode, Site site) {
  const Call call(site);
  const Factors& factors = product.factors;
  const auto& whole = product.whole;
  const int64_t m = product.m, n = product.n, k = product.k;
  const bool any_pitch = product.long_rows || is_a5();
  const Matrix a = factors.a_transposed ? Matrix(product.a, factors.a, k, m, whole.m, any_pitch, "matrix A") : Matrix(product.a, factors.a, m, k, whole.a_k, any_pitch, "matrix A");
  const Matrix b = factors.b_transposed ? Matrix(product.b, factors.b, n, k, whole.b_k, any_pitch, "matrix B") : Matrix(product.b, factors.b, k, n, whole.n, any_pitch, "matrix B");
  const Matrix c(result, factors.c, m, n, whole.c_n, true, "matrix C");
  const Matrix bias = product.bias.at ? Matrix(product.bias, factors.bias, 1, n, n, true, "bias") : a;
  for (const Matrix* source : {&a, &b, &bias}) {
    if (overlap(source->span, c.span)) fault("the matrix C overlaps an operand");
  }
  a.access(call.core, READ), b.access(call.core, READ);
  if (product.bias.at) bias.access(call.core, READ);
  c.access(call.core, mode ? ATOMIC_UPDATE : WRITE);
  (factors.a == I8 ? multiply_as<int64_t> : multiply_as<float>)(product, a, b, product.bias.at ? &bias : nullptr, c, mode);
  if (run->expired) abandon();
}

}  // namespace docc::npu
