// Matrix products on the cube unit, split over its cores. `flaw` makes one break a rule.
#include "cases.h"
//
#include <tiling/tiling_api.h>
#define ASCENDC_CUBE_ONLY
#include <lib/matmul_intf.h>

using namespace AscendC;
using tiling::TCubeTiling;
using matmul_tiling::DataType;

enum Flaw { NONE, NO_TAIL, NO_END, LATE_SHAPE, UNREGISTERED, LONG_TAIL, OTHER_TYPES, OTHER_TRANSPOSITION, NO_TILING, SAME_PLACE, NO_B, UNTILED_BIAS };

template <class T, class Result, bool a_transposed, bool b_transposed, const auto& configuration = CFG_NORM>
__aicore__ inline void multiply(GM_ADDR a, GM_ADDR b, GM_ADDR bias, GM_ADDR c, const TCubeTiling& split, int32_t adds, int32_t flaw) {
  TPipe pipe;
  Matmul<MatmulType<TPosition::GM, CubeFormat::ND, T, a_transposed>, MatmulType<TPosition::GM, CubeFormat::ND, T, b_transposed>,
         MatmulType<TPosition::GM, CubeFormat::ND, Result>, MatmulType<TPosition::GM, CubeFormat::ND, Result>, configuration> product;
  if (flaw != UNREGISTERED) REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), product, &split);
  const int64_t down = (split.M + split.singleCoreM - 1) / split.singleCoreM;
  const int64_t row = GetBlockIdx() % down * split.singleCoreM, column = GetBlockIdx() / down * split.singleCoreN;
  GlobalTensor<T> left, right;
  GlobalTensor<Result> addend, result;
  left.SetGlobalBuffer((__gm__ T*)a), right.SetGlobalBuffer((__gm__ T*)b);
  addend.SetGlobalBuffer((__gm__ Result*)bias), result.SetGlobalBuffer((__gm__ Result*)c);
  product.SetOrgShape(split.M, split.N, split.Ka, split.Kb);
  product.SetTensorA(left[a_transposed ? row : row * split.Ka], a_transposed);
  if (flaw != NO_B) product.SetTensorB(right[b_transposed ? column * split.Kb : column], b_transposed);
  if (split.isBias || flaw == UNTILED_BIAS) product.SetBias(addend[column]);
  if (flaw == LATE_SHAPE) product.SetOrgShape(split.M, split.N, split.Ka);
  if (flaw == LONG_TAIL) product.SetTail(split.singleCoreM + 1);
  const int64_t rows = split.M - row, columns = split.N - column;
  if (flaw != NO_TAIL) product.SetTail(rows < split.singleCoreM ? rows : split.singleCoreM, columns < split.singleCoreN ? columns : split.singleCoreN);
  product.IterateAll(result[flaw == SAME_PLACE ? 0 : row * split.N + column], adds);
  if (flaw != NO_END) product.End();
}

using Start = void (*)(uint8_t*, uint8_t*, uint8_t*, uint8_t*, const TCubeTiling&, int, int);

// The words are a, b, bias or 0, c, m, n, k, whether to add to c, and the flaw.
static void run_product(const int64_t* words, DataType type, int size, DataType result, bool a_transposed, bool b_transposed, Start start) {
  const int64_t m = words[4], n = words[5], k = words[6], flaw = words[8];
  constexpr auto global = matmul_tiling::TPosition::GM;
  constexpr auto rows = matmul_tiling::CubeFormat::ND;
  if (flaw == OTHER_TYPES) type = DataType::DT_FLOAT16;
  matmul_tiling::MultiCoreMatmulTiling tiler(*platform_ascendc::PlatformAscendCManager::GetInstance());
  tiler.SetDim(docc::ascend::cube_cores());
  tiler.SetAType(global, rows, type, a_transposed != (flaw == OTHER_TRANSPOSITION));
  tiler.SetBType(global, rows, type, b_transposed);
  tiler.SetCType(global, rows, result);
  tiler.SetBiasType(global, rows, result);
  tiler.EnableBias(words[2]);
  tiler.SetOrgShape(m, n, k);
  tiler.SetShape(m, n, k);
  TCubeTiling split;
  if (flaw == NO_TILING || tiler.GetTiling(split) == -1) split.usedCoreNum = 1;
  Copy<uint8_t> a(words[0], m * k * size), b(words[1], k * n * size), bias(words[2], words[2] ? 4 * n : 0), c(words[3], 4 * m * n);
  start(a, b, bias, c, split, words[7], flaw);
  c.back();
}

#define PRODUCT(name, kind, T, type, Result, result, a_transposed, b_transposed, ...)                                                  \
  __global__ kind void name##_kernel(GM_ADDR a, GM_ADDR b, GM_ADDR bias, GM_ADDR c, TCubeTiling split, int32_t adds, int32_t flaw) { \
    multiply<T, Result, a_transposed, b_transposed, ##__VA_ARGS__>(a, b, bias, c, split, adds, flaw);                                  \
  }                                                                                                                                    \
  CASE(name) {                                                                                                                         \
    run_product(words, DataType::type, sizeof(T), DataType::result, a_transposed, b_transposed,                                        \
                [](uint8_t* a, uint8_t* b, uint8_t* bias, uint8_t* c, const TCubeTiling& split, int adds, int flaw) {                  \
                  DOCC_LAUNCH(name##_kernel, split.usedCoreNum, a, b, bias, c, split, adds, flaw);                                     \
                });                                                                                                                    \
  }

constexpr MatmulConfig for_long_rows = GetNormalConfig(true);

PRODUCT(float32, __cube__, float, DT_FLOAT, float, DT_FLOAT, false, false)
PRODUCT(float16, __cube__, half, DT_FLOAT16, float, DT_FLOAT, true, false)
PRODUCT(int8, __cube__, int8_t, DT_INT8, int32_t, DT_INT32, false, true)
PRODUCT(long_rows, __cube__, float, DT_FLOAT, float, DT_FLOAT, false, false, for_long_rows)
PRODUCT(on_vector_cores, __vector__, float, DT_FLOAT, float, DT_FLOAT, false, false)
