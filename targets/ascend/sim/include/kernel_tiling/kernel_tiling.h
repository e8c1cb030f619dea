// How a matrix product is split over the cube cores.
#pragma once
#include <docc/npu/abi.h>

namespace AscendC::tiling {

struct TCubeTiling {
  int32_t usedCoreNum = 0, M = 0, N = 0, Ka = 0, Kb = 0, singleCoreM = 0, singleCoreN = 0, singleCoreK = 0, isBias = 0;
  docc::npu::Factors simulated;  // what the tiling was made for
};

}  // namespace AscendC::tiling
