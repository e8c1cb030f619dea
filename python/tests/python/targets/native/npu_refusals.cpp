// Each line with EITHER does not compile with its first argument, and does with its second.
// BEFORE_A5 is the same, but A5 accepts both. test_npu_faults.py reads the lines' numbers.
#include <kernel_operator.h>
#define ASCENDC_CUBE_ONLY
#include <lib/matmul_intf.h>

using namespace AscendC;

#define LIST(...) __VA_ARGS__
#ifdef BAD
#define EITHER(bad, good) LIST bad;
#else
#define EITHER(bad, good) LIST good;
#endif
#if DOCC_NPU_ARCH == 3510
#define BEFORE_A5(bad, good) LIST bad;
#else
#define BEFORE_A5 EITHER
#endif

template <class T, class Result>
using Product = Matmul<MatmulType<TPosition::GM, CubeFormat::ND, T>, MatmulType<TPosition::GM, CubeFormat::ND, T>, MatmulType<TPosition::GM, CubeFormat::ND, Result>>;

LocalTensor<float> f;
LocalTensor<double> d;
LocalTensor<half> h;
LocalTensor<int32_t> i;
LocalTensor<int64_t> l;
LocalTensor<uint16_t> u;
LocalTensor<uint8_t> b;
LocalTensor<bool> truth;
GlobalTensor<float> g;
GlobalTensor<bool> truths;
half scalar;

void calls() {
  EITHER((Add(d, d, d, 8)), (Add(f, f, f, 8)))
  EITHER((Add(f, f, h, 8)), (Add(h, h, h, 8)))
  EITHER((Add(f, f, f, 8, 1)), ())
  EITHER((Add(g, g, g, 8)), ())
  EITHER((Exp(i, i, 8)), (Exp(h, h, 8)))
  EITHER((Mul(b, b, b, 8)), (Mul(i, i, i, 8)))
  EITHER((And(f, f, f, 8)), (And(u, u, u, 8)))
  EITHER((Tanh(i, i, b, 8)), (Tanh(f, f, b, 8)))
  EITHER((Adds(f, f, 1.0, 8)), (Adds(f, f, 1.0f, 8)))
  EITHER((Muls(h, h, 2.0f, 8)), (Muls(h, h, half(2.0f), 8)))
  EITHER((Duplicate(f, 0, 8)), (Duplicate(i, 0, 8)))
  EITHER((Cast(d, f, RoundMode::CAST_NONE, 8)), (Cast(f, h, RoundMode::CAST_NONE, 8)))
  EITHER((Cast(f, b, RoundMode::CAST_NONE, 8)), (Cast(h, b, RoundMode::CAST_NONE, 8)))
  EITHER((Cast(h, i, RoundMode::CAST_NONE, 8)), (Cast(l, i, RoundMode::CAST_NONE, 8)))
  EITHER((Compare(f, f, f, CMPMODE::LT, 64)), (Compare(b, f, f, CMPMODE::LT, 64)))
  EITHER((ReduceSum(f, f, 8)), (ReduceSum(f, f, f, 8)))
  EITHER((DataCopy(g, g, 8)), (DataCopy(f, f, 8)))
  EITHER((DataCopy(h, g, 16)), (DataCopy(f, g, 8)))
  EITHER((DataCopyPad(f, g, DataCopyExtParams())), (DataCopyPad(g, f, DataCopyExtParams())))
  EITHER((DataCopyPad(g, f, DataCopyExtParams(), DataCopyPadExtParams<float>())), (DataCopyPad(f, g, DataCopyExtParams(), DataCopyPadExtParams<float>())))
  EITHER((DataCopyExtParams{1, 4, 0, 0}), (DataCopyExtParams{1, 4, 0, 0, 0}))
  EITHER((DataCopyExtParams{1, f.GetSize() * sizeof(float), 0, 0, 0}), (DataCopyExtParams{1, f.GetSize() * 4, 0, 0, 0}))
  EITHER((PipeBarrier<PIPE_S>()), (PipeBarrier<PIPE_V>()))
  EITHER((SetAtomicAdd<int64_t>()), (SetAtomicAdd<int32_t>()))
  EITHER((TQue<TPosition::VECCALC, 1>()), (TQue<TPosition::VECIN, 1>()))
  EITHER((AscendC::printf("%f", 1.0)), (AscendC::printf("%f", 1.0f)))
  EITHER((DumpTensor(d, 0, 8)), (DumpTensor(f, 0, 8)))
  EITHER((scalar + scalar), (half(float(scalar) + float(scalar))))
  EITHER((Product<int32_t, int32_t>()), (Product<int8_t, int32_t>()))
  EITHER((Product<double, double>()), (Product<half, float>()))
  BEFORE_A5((Add(l, l, l, 8)), (Add(i, i, i, 8)))
  BEFORE_A5((Div(i, i, i, 8)), (Div(f, f, f, 8)))
  BEFORE_A5((Abs(i, i, 8)), (Abs(f, f, 8)))
  BEFORE_A5((Or(i, i, i, 8)), (Or(u, u, u, 8)))
  BEFORE_A5((Neg(f, f, 8)), ())
  BEFORE_A5((Subs(f, f, 1.0f, 8)), ())
  BEFORE_A5((Divs(f, f, 2.0f, 8)), ())
  BEFORE_A5((Cast(f, d, RoundMode::CAST_RINT, 8)), (Cast(f, l, RoundMode::CAST_RINT, 8)))
  BEFORE_A5((Compare(b, l, l, CMPMODE::EQ, 64)), (Compare(b, i, i, CMPMODE::EQ, 64)))
  BEFORE_A5((Select(i, b, i, i, SELMODE::VSEL_TENSOR_TENSOR_MODE, 8)), (Select(f, b, f, f, SELMODE::VSEL_TENSOR_TENSOR_MODE, 8)))
  BEFORE_A5((ReduceMax(i, i, i, 8)), (ReduceMax(h, h, h, 8)))
  BEFORE_A5((DataCopy(truth, truths, 32)), ())
}
