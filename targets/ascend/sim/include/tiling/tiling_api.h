// The host's tiling of a matrix product. The real library splits in its own way, so a kernel must
// follow whatever split it is given. This one cuts both M and N, with tails, where it can.
#pragma once
#include <kernel_tiling/kernel_tiling.h>

#include "platform/platform_ascendc.h"

namespace matmul_tiling {

enum class TPosition { GM };
enum class CubeFormat { ND };
enum class DataType { DT_FLOAT = docc::npu::F32, DT_FLOAT16 = docc::npu::F16, DT_INT8 = docc::npu::I8, DT_INT32 = docc::npu::I32 };

class MultiCoreMatmulTiling {
  AscendC::tiling::TCubeTiling wanted;
  int32_t most_cores, cores = 1, m = -1, n = -1, k = -1;

  static int64_t pieces(int64_t size, int64_t piece) { return (size + piece - 1) / piece; }
  static int32_t piece_of(int64_t size, int64_t parts) {
    const int64_t piece = pieces(pieces(size, parts), 16) * 16;
    return piece < size ? piece : size;
  }

 public:
  explicit MultiCoreMatmulTiling(const platform_ascendc::PlatformAscendC& platform) : most_cores(platform.GetCoreNumAic()) {}

  int32_t SetDim(int32_t count) { return cores = count, 0; }
  int32_t SetAType(TPosition, CubeFormat, DataType type, bool transposed = false) { return wanted.simulated.a = docc::npu::Type(type), wanted.simulated.a_transposed = transposed, 0; }
  int32_t SetBType(TPosition, CubeFormat, DataType type, bool transposed = false) { return wanted.simulated.b = docc::npu::Type(type), wanted.simulated.b_transposed = transposed, 0; }
  int32_t SetCType(TPosition, CubeFormat, DataType type) { return wanted.simulated.c = docc::npu::Type(type), 0; }
  int32_t SetBiasType(TPosition, CubeFormat, DataType type) { return wanted.simulated.bias = docc::npu::Type(type), 0; }
  int32_t EnableBias(bool enabled = false) { return wanted.isBias = enabled, 0; }
  int32_t SetBufferSpace(int32_t = -1, int32_t = -1, int32_t = -1, int32_t = -1) { return 0; }
  int32_t SetShape(int32_t rows, int32_t columns, int32_t depth) { return m = rows, n = columns, k = depth, 0; }
  int32_t SetOrgShape(int32_t rows, int32_t columns, int32_t depth) { return SetOrgShape(rows, columns, depth, depth); }
  int32_t SetOrgShape(int32_t rows, int32_t columns, int32_t a_depth, int32_t b_depth) { return wanted.M = rows, wanted.N = columns, wanted.Ka = a_depth, wanted.Kb = b_depth, 0; }

  int64_t GetTiling(AscendC::tiling::TCubeTiling& tiling) {
    const int64_t rows = m == -1 ? wanted.M : m, columns = n == -1 ? wanted.N : n, depth = k == -1 ? wanted.Ka : k;
    if (rows < 1 || columns < 1 || depth < 1 || rows > wanted.M || columns > wanted.N || depth > wanted.Ka || depth > wanted.Kb) return -1;
    if (cores < 1 || cores > most_cores || !wanted.simulated.exist(wanted.isBias)) return -1;
    tiling = wanted;
    int64_t across = 1;
    while ((across + 1) * (across + 1) <= cores) ++across;
    tiling.singleCoreN = piece_of(columns, across);
    tiling.singleCoreM = piece_of(rows, cores / pieces(columns, tiling.singleCoreN));
    tiling.singleCoreK = depth;
    tiling.usedCoreNum = pieces(rows, tiling.singleCoreM) * pieces(columns, tiling.singleCoreN);
    return 0;
  }
};

}  // namespace matmul_tiling
