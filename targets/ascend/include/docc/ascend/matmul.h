// c = a @ b on the cube cores, for dense matrices. The vendor's tiling library splits the work.
#pragma once
#include "tiles.h"
//
#include <tiling/tiling_api.h>
#define ASCENDC_CUBE_ONLY
#include <lib/matmul_intf.h>

namespace docc::ascend {

using Split = AscendC::tiling::TCubeTiling;

// Without this check, a row may not be longer than 65535 elements.
constexpr MatmulConfig any_rows = GetNormalConfig(true);

template <class T, bool transposed = false>
using Dense = AscendC::MatmulType<AscendC::TPosition::GM, CubeFormat::ND, T, transposed>;

// This core's rectangle of c.
template <class T, bool a_transposed, bool b_transposed>
DOCC_ON_CORE void multiply(const Split& split, __gm__ float* c, __gm__ T* a, __gm__ T* b) {
  AscendC::TPipe pipe;
  AscendC::Matmul<Dense<T, a_transposed>, Dense<T, b_transposed>, Dense<float>, Dense<float>, any_rows> product;
  REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), product, &split);
  const int64_t down = (int64_t(split.M) + split.singleCoreM - 1) / split.singleCoreM;
  const int64_t row = AscendC::GetBlockIdx() % down * split.singleCoreM;
  const int64_t column = AscendC::GetBlockIdx() / down * split.singleCoreN;
  if (column >= split.N) return;
  product.SetOrgShape(split.M, split.N, split.Ka, split.Kb);
  product.SetTensorA(global(a + (a_transposed ? row : row * split.Ka)), a_transposed);
  product.SetTensorB(global(b + (b_transposed ? column * split.Kb : column)), b_transposed);
  product.SetTail(int32_t(minimum<int64_t>(split.singleCoreM, split.M - row)), int32_t(minimum<int64_t>(split.singleCoreN, split.N - column)));
  product.IterateAll(global(c + row * split.N + column));
  product.End();
}

template <class T, bool a_transposed, bool b_transposed>
struct ProductPlan {
  Split split;
  int64_t blocks = 0;

  // A product without terms needs no launch: this fills c.
  ProductPlan(float* c, int64_t rows, int64_t columns, int64_t terms) {
    if (rows <= 0 || columns <= 0) return;
    if (terms <= 0) {
      device::fill(c, 0, rows * columns * sizeof(float));
      return;
    }
    if (rows > INT32_MAX || columns > INT32_MAX || terms > INT32_MAX) refuse("an extent exceeds 32 bits");
    namespace api = matmul_tiling;
    constexpr auto type = sizeof(T) == 2 ? api::DataType::DT_FLOAT16 : api::DataType::DT_FLOAT;
    api::MultiCoreMatmulTiling tiler(*platform_ascendc::PlatformAscendCManager::GetInstance());
    tiler.SetDim(cube_cores());
    tiler.SetAType(api::TPosition::GM, api::CubeFormat::ND, type, a_transposed);
    tiler.SetBType(api::TPosition::GM, api::CubeFormat::ND, type, b_transposed);
    tiler.SetCType(api::TPosition::GM, api::CubeFormat::ND, api::DataType::DT_FLOAT);
    tiler.EnableBias(false);
    tiler.SetOrgShape(int32_t(rows), int32_t(columns), int32_t(terms));
    tiler.SetShape(int32_t(rows), int32_t(columns), int32_t(terms));
    if (tiler.GetTiling(split) == -1) refuse("the tiling library finds no split");
    blocks = split.usedCoreNum;
  }

  explicit operator bool() const { return blocks > 0; }

 private:
  [[noreturn]] static void refuse(const char* reason) {
    __builtin_snprintf(device::thread().message, sizeof device::thread().message, "%s", reason);
    device::fail(DOCC_DEVICE_FAILED, "a matrix product", device::Place::here());
  }
};

}  // namespace docc::ascend
