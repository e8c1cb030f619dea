// Matrix products. A matrix is its buffer's address and length, and its offset, extents and strides.
#include "cases.h"

#include <docc/gpu/matmul.h>

template <class T>
static void multiply(const int64_t* words) {
  const auto matrix = [](T* buffer, const int64_t* w) { return docc::Matrix<T>{buffer + w[2], w[3], w[4], w[5], w[6]}; };
  Copy<T> c(words[0], words[1]), a(words[7], words[8]), b(words[14], words[15]);
  gpu::matmul(matrix(c, words), matrix(a, words + 7), matrix(b, words + 14), *(T*)words[21], words[22]);
  c.back();
}

CASE(float32) { multiply<float>(words); }
CASE(float64) { multiply<double>(words); }
CASE(complex64) { multiply<docc::complex64>(words); }
CASE(complex128) { multiply<docc::complex128>(words); }
