// Vector operations in their count form, each with the types that each chip has.
#pragma once
#include "tensors.h"

namespace docc::npu {

constexpr unsigned reals = set_of(F16, F32), usual = reals | set_of(I16, I32);
constexpr unsigned narrow = set_of(I8, U8), wide = set_of(I64, U64), unsigneds = set_of(U16, U32);
constexpr unsigned integers = narrow | wide | unsigneds | set_of(I16, I32);

// The rounding modes with which this chip casts. None means that it has no such cast.
constexpr unsigned cast_modes(Type from, Type to) {
  constexpr unsigned five = set_of(RINT, FLOOR, CEIL, ROUND, TRUNC), none = set_of(NONE);
  const auto among = [&](unsigned sources, unsigned destinations) { return (sources >> from & 1) && (destinations >> to & 1); };
  if (among(set_of(F16, I16), set_of(F32)) || among(narrow, set_of(F16))) return none;
  if (among(set_of(I32), set_of(I16, I64)) || among(set_of(I64), set_of(I32))) return none;
  if (among(set_of(F32), set_of(I16, I32, I64, F32)) || among(set_of(F16), set_of(I16, I32)) || among(set_of(I64), set_of(F32))) return five;
  if (among(set_of(I32), set_of(F32)) || among(set_of(I16), set_of(F16)) || among(set_of(F16), narrow)) return on_a5 ? five : five | none;
  if (among(set_of(F32), set_of(F16))) return five | none | set_of(ODD);
  if (on_a5 && (among(set_of(F64), set_of(F32)) || among(set_of(I64), set_of(F64)))) return five;
  return on_a5 && among(set_of(F64), set_of(I32, I64)) ? set_of(TRUNC) : 0;
}

}  // namespace docc::npu

namespace AscendC {

enum class RoundMode { CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD };
enum class CMPMODE { LT, GT, EQ, LE, GE, NE };
enum class SELMODE { VSEL_TENSOR_SCALAR_MODE = 1, VSEL_TENSOR_TENSOR_MODE };

#define DOCC_TENSOR const LocalTensor<T>&
#define DOCC_TYPES(name, ...) \
  using namespace docc::npu;  \
  static_assert(has<T>(__VA_ARGS__), "this chip has no " #name " for this type")
#define DOCC_OPERATION(name, op, parameters, operands, ...)                         \
  template <class T>                                                                \
  void name(DOCC_TENSOR to, DOCC_LIST parameters, int32_t count, DOCC_CALLER) {     \
    DOCC_TYPES(name, __VA_ARGS__);                                                  \
    compute(Op::op, type_of<T>, to.simulated, DOCC_LIST operands, count, DOCC_SITE); \
  }
#define DOCC_LIST(...) __VA_ARGS__
#define DOCC_UNARY(name, ...) DOCC_OPERATION(name, name, (DOCC_TENSOR a), (&a.simulated, nullptr, nullptr, nullptr), __VA_ARGS__)
#define DOCC_BINARY(name, ...) DOCC_OPERATION(name, name, (DOCC_TENSOR a, DOCC_TENSOR b), (&a.simulated, &b.simulated, nullptr, nullptr), __VA_ARGS__)
#define DOCC_WITH_SCALAR(op, ...) DOCC_OPERATION(op##s, op, (DOCC_TENSOR a, const T& b), (&a.simulated, nullptr, &b, nullptr), __VA_ARGS__)
#define DOCC_FUNCTION(name) DOCC_OPERATION(name, name, (DOCC_TENSOR a, const LocalTensor<uint8_t>& scratch), (&a.simulated, nullptr, nullptr, &scratch.simulated), reals)
#define DOCC_FUNCTION_OF_TWO(name) \
  DOCC_OPERATION(name, name, (DOCC_TENSOR a, DOCC_TENSOR b, const LocalTensor<uint8_t>& scratch), (&a.simulated, &b.simulated, nullptr, &scratch.simulated), reals)

DOCC_BINARY(Add, usual, integers)
DOCC_BINARY(Sub, usual, integers)
DOCC_BINARY(Max, usual, integers)
DOCC_BINARY(Min, usual, integers)
DOCC_BINARY(Mul, usual, integers & ~narrow)
DOCC_BINARY(Div, reals, integers & ~narrow)
DOCC_BINARY(And, set_of(I16, U16), integers)
DOCC_BINARY(Or, set_of(I16, U16), integers)
DOCC_WITH_SCALAR(Add, usual, narrow | wide)
DOCC_WITH_SCALAR(Max, usual, narrow | wide)
DOCC_WITH_SCALAR(Min, usual, narrow | wide)
DOCC_WITH_SCALAR(Mul, usual, wide)
DOCC_WITH_SCALAR(Sub, 0, usual | wide)
DOCC_WITH_SCALAR(Div, 0, reals | wide)
DOCC_UNARY(Neg, 0, usual | set_of(I8, I64))
DOCC_UNARY(Not, set_of(I16, U16), integers)
DOCC_UNARY(Abs, reals, set_of(I8, I16, I32, I64))
DOCC_UNARY(Relu, reals | set_of(I32), set_of(I64))
DOCC_UNARY(Exp, reals)
DOCC_UNARY(Ln, reals)
DOCC_UNARY(Sqrt, reals)
DOCC_UNARY(Rsqrt, reals)
DOCC_UNARY(Reciprocal, reals, wide)
DOCC_OPERATION(ShiftLeft, ShiftLeft, (DOCC_TENSOR a, const T& bits), (&a.simulated, nullptr, &bits, nullptr), unsigneds | set_of(I16, I32), integers)
DOCC_OPERATION(ShiftRight, ShiftRight, (DOCC_TENSOR a, const T& bits), (&a.simulated, nullptr, &bits, nullptr), unsigneds | set_of(I16, I32), integers)
DOCC_OPERATION(Duplicate, Duplicate, (const T& value), (nullptr, nullptr, &value, nullptr), usual | unsigneds, narrow | wide | set_of(BOOL))
DOCC_OPERATION(CreateVecIndex, Index, (const T& first), (nullptr, nullptr, &first, nullptr), usual, set_of(I8, I64))
DOCC_FUNCTION(Tanh) DOCC_FUNCTION(Sin) DOCC_FUNCTION(Cos) DOCC_FUNCTION(Tan) DOCC_FUNCTION(Erf) DOCC_FUNCTION(Sign)
DOCC_FUNCTION(Asin) DOCC_FUNCTION(Acos) DOCC_FUNCTION(Atan) DOCC_FUNCTION(Sinh) DOCC_FUNCTION(Cosh)
DOCC_FUNCTION(Asinh) DOCC_FUNCTION(Acosh) DOCC_FUNCTION(Atanh)
DOCC_FUNCTION(Floor) DOCC_FUNCTION(Ceil) DOCC_FUNCTION(Round) DOCC_FUNCTION(Trunc)
DOCC_FUNCTION_OF_TWO(Power) DOCC_FUNCTION_OF_TWO(Fmod)
DOCC_OPERATION(Power, Power, (DOCC_TENSOR a, const T& b, const LocalTensor<uint8_t>& scratch), (&a.simulated, nullptr, &b, &scratch.simulated), reals)

template <class To, class From>
void Cast(const LocalTensor<To>& to, const LocalTensor<From>& from, RoundMode mode, uint32_t count, DOCC_CALLER) {
  using namespace docc::npu;
  constexpr unsigned modes = cast_modes(type_of<From>, type_of<To>);
  static_assert(modes != 0, "this chip has no Cast between these types");
  cast(type_of<To>, type_of<From>, to.simulated, from.simulated, Rounding(mode), modes, count, DOCC_SITE);
}

template <class T>
void Compare(const LocalTensor<uint8_t>& mask, DOCC_TENSOR a, DOCC_TENSOR b, CMPMODE mode, uint32_t count, DOCC_CALLER) {
  DOCC_TYPES(Compare, reals | set_of(I32), integers | set_of(F64));
  compare(Relation(mode), type_of<T>, mask.simulated, a.simulated, &b.simulated, nullptr, count, DOCC_SITE);
}
template <class T>
void Compares(const LocalTensor<uint8_t>& mask, DOCC_TENSOR a, T b, CMPMODE mode, uint32_t count, DOCC_CALLER) {
  DOCC_TYPES(Compares, reals | set_of(I32), integers | set_of(F64));
  compare(Relation(mode), type_of<T>, mask.simulated, a.simulated, nullptr, &b, count, DOCC_SITE);
}
template <class T>
void CompareScalar(const LocalTensor<uint8_t>& mask, DOCC_TENSOR a, T b, CMPMODE mode, uint32_t count, DOCC_CALLER) { Compares(mask, a, b, mode, count, line); }

template <class T, class Mask>
void Select(DOCC_TENSOR to, const LocalTensor<Mask>& mask, DOCC_TENSOR a, DOCC_TENSOR b, SELMODE mode, uint32_t count, DOCC_CALLER) {
  DOCC_TYPES(Select, reals, integers);
  static_assert(has<Mask>(set_of(U8, U16, U32, U64)), "a mask is unsigned");
  if (mode != SELMODE::VSEL_TENSOR_TENSOR_MODE) refuse(DOCC_SITE, "two tensors need VSEL_TENSOR_TENSOR_MODE");
  select(type_of<T>, to.simulated, mask.simulated, a.simulated, &b.simulated, nullptr, count, DOCC_SITE);
}
template <class T, class Mask>
void Select(DOCC_TENSOR to, const LocalTensor<Mask>& mask, DOCC_TENSOR a, T b, SELMODE mode, uint32_t count, DOCC_CALLER) {
  DOCC_TYPES(Select, reals, integers);
  static_assert(has<Mask>(set_of(U8, U16, U32, U64)), "a mask is unsigned");
  if (mode != SELMODE::VSEL_TENSOR_SCALAR_MODE) refuse(DOCC_SITE, "a scalar needs VSEL_TENSOR_SCALAR_MODE");
  select(type_of<T>, to.simulated, mask.simulated, a.simulated, nullptr, &b, count, DOCC_SITE);
}

template <class T>
void Gather(DOCC_TENSOR to, DOCC_TENSOR from, const LocalTensor<uint32_t>& byte_offsets, uint32_t base, uint32_t count, DOCC_CALLER) {
  DOCC_TYPES(Gather, usual | unsigneds, integers);
  gather(type_of<T>, to.simulated, from.simulated, byte_offsets.simulated, base, count, DOCC_SITE);
}

struct BrcbRepeatParams {
  uint16_t dstBlkStride = 1, dstRepStride = 8;

  BrcbRepeatParams() {}
  BrcbRepeatParams(uint16_t block_stride, uint16_t repeat_stride) : dstBlkStride(block_stride), dstRepStride(repeat_stride) {}
};

template <class T>
void Brcb(DOCC_TENSOR to, DOCC_TENSOR from, uint8_t repeats, const BrcbRepeatParams& strides, DOCC_CALLER) {
  DOCC_TYPES(Brcb, usual | unsigneds, integers);
  spread(type_of<T>, to.simulated, from.simulated, repeats, strides.dstBlkStride, strides.dstRepStride, DOCC_SITE);
}

template <class T>
void ReduceSum(DOCC_TENSOR to, DOCC_TENSOR from, DOCC_TENSOR work, int32_t count, DOCC_CALLER) {
  DOCC_TYPES(ReduceSum, reals, wide | set_of(I32, U32));
  reduce(Op::Add, type_of<T>, to.simulated, from.simulated, work.simulated, count, false, DOCC_SITE);
}
#define DOCC_EXTREME(op)                                                                                                     \
  template <class T>                                                                                                         \
  void Reduce##op(DOCC_TENSOR to, DOCC_TENSOR from, DOCC_TENSOR work, int32_t count, bool with_index = false, DOCC_CALLER) { \
    DOCC_TYPES(Reduce##op, reals, integers & ~narrow);                                                                       \
    reduce(Op::op, type_of<T>, to.simulated, from.simulated, work.simulated, count, with_index, DOCC_SITE);                  \
  }
DOCC_EXTREME(Max)
DOCC_EXTREME(Min)

#undef DOCC_EXTREME
#undef DOCC_FUNCTION_OF_TWO
#undef DOCC_FUNCTION
#undef DOCC_WITH_SCALAR
#undef DOCC_BINARY
#undef DOCC_UNARY
#undef DOCC_LIST
#undef DOCC_OPERATION
#undef DOCC_TYPES
#undef DOCC_TENSOR

}  // namespace AscendC
