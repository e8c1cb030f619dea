// The Matmul API, for a __cube__ kernel on row-major matrices in global memory.
#pragma once
#include <kernel_operator.h>
#include <kernel_tiling/kernel_tiling.h>

#ifndef ASCENDC_CUBE_ONLY
#error "define ASCENDC_CUBE_ONLY first: without it, a Matmul waits for vector cores"
#endif

enum class CubeFormat { ND };

struct MatmulConfig {
  bool intrinsicsCheck;  // which allows rows of more than 65535 elements
};
constexpr MatmulConfig GetNormalConfig(bool intrinsics_check = false) { return {intrinsics_check}; }
constexpr MatmulConfig CFG_NORM = GetNormalConfig();

// Only a kernel that also has vector cores uses it.
inline uint8_t* GetSysWorkSpacePtr() { return nullptr; }

#define REGIST_MATMUL_OBJ(pipe, workspace, object, tiling) (object).simulate(pipe, workspace, tiling, __LINE__)

namespace AscendC {

template <TPosition position, CubeFormat format, class Element, bool transposed = false>
struct MatmulType {
  static_assert(position == TPosition::GM, "the simulator multiplies only from and to global memory");
  using T = Element;
  static constexpr bool isTrans = transposed;
};

template <class A, class B, class C, class Bias = C, const auto& configuration = CFG_NORM>
class Matmul {
  template <class Matrix> using Tensor = GlobalTensor<typename Matrix::T>;
  template <class Matrix> static constexpr docc::npu::Type type = docc::npu::type_of<typename Matrix::T>;
  static constexpr docc::npu::Factors declared = {type<A>, type<B>, type<C>, type<Bias>, A::isTrans, B::isTrans};
  static_assert(declared.exist(false), "the cube unit has no product of these types");

  tiling::TCubeTiling split;
  docc::npu::Product product;
  int unended = 0;  // the line of an IterateAll that End has not followed

  void demand_registered(docc::npu::Site site) const {
    if (!split.usedCoreNum) docc::npu::refuse(site, "REGIST_MATMUL_OBJ has not been called for it");
  }

  // Only a half can be transposed in one product and not in the next.
  bool checked(bool transposed, bool in_type, bool in_tiling, docc::npu::Site site) const {
    demand_registered(site);
    if (type<A> == docc::npu::F16 ? transposed && !in_type : transposed != in_type || transposed != in_tiling) {
      docc::npu::refuse(site, "the transposition differs from that of the MatmulType or the tiling");
    }
    return transposed;
  }

 public:
  Matmul() = default;
  Matmul(const Matmul&) = delete;
  ~Matmul() {
    if (unended) docc::npu::refuse({"IterateAll", unended}, "End does not follow it");
  }

  void simulate(TPipe* pipe, uint8_t*, const tiling::TCubeTiling* given, int line) {
    const docc::npu::Site site = {"REGIST_MATMUL_OBJ", line};
    const docc::npu::Factors& made = given->simulated;
    if (pipe != GetTPipePtr()) docc::npu::refuse(site, "that is not the kernel's TPipe");
    if (!made.exist(given->isBias) || given->usedCoreNum < 1) docc::npu::refuse(site, "the tiling is not from a GetTiling that succeeded");
    if (made.a != declared.a || made.c != declared.c || (given->isBias && made.bias != declared.bias)) docc::npu::refuse(site, "the tiling was made for other types");
    split = *given;
    product = {declared, configuration.intrinsicsCheck};
    SetOrgShape(split.M, split.N, split.Ka, split.Kb);
    SetTail(split.singleCoreM, split.singleCoreN, split.singleCoreK);
  }

  void SetOrgShape(int m, int n, int k, DOCC_CALLER) { SetOrgShape(m, n, k, k, 0, line); }
  void SetOrgShape(int m, int n, int a_k, int b_k, int c_n = 0, DOCC_CALLER) {
    demand_registered(DOCC_SITE);
    if (product.a.at || product.b.at || product.bias.at) docc::npu::refuse(DOCC_SITE, "it must come before the matrices are set");
    product.whole = {m, n, a_k, b_k, c_n ? c_n : n};
  }
  void SetTail(int m = -1, int n = -1, int k = -1, DOCC_CALLER) {
    demand_registered(DOCC_SITE);
    if (m != -1) product.m = m;
    if (n != -1) product.n = n;
    if (k != -1) product.k = k;
    if (product.m < 1 || product.n < 1 || product.k < 1 || product.m > split.singleCoreM || product.n > split.singleCoreN || product.k > split.singleCoreK) {
      docc::npu::refuse(DOCC_SITE, "each size must be from 1 to the tiling's for one core");
    }
  }
  void SetSingleShape(int m, int n, int k, DOCC_CALLER) { SetTail(m, n, k, line); }
  void SetTensorA(const Tensor<A>& matrix, bool transposed = false, DOCC_CALLER) {
    product.factors.a_transposed = checked(transposed, A::isTrans, split.simulated.a_transposed, DOCC_SITE);
    product.a = matrix.simulated;
  }
  void SetTensorB(const Tensor<B>& matrix, bool transposed = false, DOCC_CALLER) {
    product.factors.b_transposed = checked(transposed, B::isTrans, split.simulated.b_transposed, DOCC_SITE);
    product.b = matrix.simulated;
  }
  void SetBias(const Tensor<Bias>& row, DOCC_CALLER) {
    if (!split.isBias) docc::npu::refuse(DOCC_SITE, "the tiling has no bias");
    product.bias = row.simulated;
  }

  void IterateAll(const Tensor<C>& result, uint8_t atomic = 0, DOCC_CALLER) {
    demand_registered(DOCC_SITE);
    if (atomic > 3) docc::npu::refuse(DOCC_SITE, "enAtomic is 0 to 3");
    docc::npu::multiply(product, result.simulated, docc::npu::Atomic(atomic), DOCC_SITE);
    unended = line.number;
  }
  void End() {
    product.a = product.b = product.bias = {};
    unended = 0;
  }
};

}  // namespace AscendC

namespace matmul = AscendC;
