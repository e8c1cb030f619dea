// Ascend C kernels that keep all rules.
#include "npu.h"

constexpr int64_t tile = 256;

// y += 2x, in place, through double-buffered queues.
__global__ __vector__ void axpy(__gm__ float* x, __gm__ float* y, int64_t n) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> inputs;
  TQue<TPosition::VECOUT, 1> outputs;
  pipe.InitBuffer(inputs, 2, 2 * tile * sizeof(float));
  pipe.InitBuffer(outputs, 2, tile * sizeof(float));
  for (int64_t first = GetBlockIdx() * tile; first < n; first += GetBlockNum() * tile) {
    const int32_t count = n - first < tile ? n - first : tile;
    LocalTensor<float> in = inputs.AllocTensor<float>();
    load(in, x + first, count);
    load(in[tile], y + first, count);
    inputs.EnQue(in);
    in = inputs.DeQue<float>();
    LocalTensor<float> out = outputs.AllocTensor<float>();
    Muls(out, in, 2.0f, count);
    PipeBarrier<PIPE_V>();
    Add(out, out, in[tile], count);
    outputs.EnQue(out);
    inputs.FreeTensor(in);
    out = outputs.DeQue<float>();
    store(y + first, out, count);
    outputs.FreeTensor(out);
  }
}

CASE(add_twice) {
  Copy<float> x(words[0], words[2]), y(words[1], words[2]);
  DOCC_LAUNCH(axpy, words[3], x, y, words[2]);
  y.back();
}

CASE(count_cores) {
  ((int64_t*)words[0])[0] = docc::ascend::cube_cores();
  ((int64_t*)words[0])[1] = docc::ascend::vector_cores();
}

// Three buffers of 8 KiB, of which the first two are loaded and the last is stored.
template <class T, class Result>
struct Bench {
  TPipe pipe;
  TBuf<TPosition::VECIN> first, second;
  TBuf<TPosition::VECOUT> third;
  TBuf<TPosition::VECCALC> fourth;
  LocalTensor<T> a, b;
  LocalTensor<Result> c;
  LocalTensor<uint8_t> scratch;

  __aicore__ Bench(GM_ADDR x, GM_ADDR y, int64_t n) {
    pipe.InitBuffer(first, 8192), pipe.InitBuffer(second, 8192), pipe.InitBuffer(third, 8192), pipe.InitBuffer(fourth, 8192);
    a = first.Get<T>(), b = second.Get<T>(), c = third.Get<Result>(), scratch = fourth.Get<uint8_t>();
    load(a, (__gm__ T*)x, n), load(b, (__gm__ T*)y, n);
    flag<HardEvent::MTE2_V>();
  }
  __aicore__ void finish(GM_ADDR z, int64_t count) {
    flag<HardEvent::V_MTE3>();
    store((__gm__ Result*)z, c, count);
  }
};

// The case `name`(x, y, z, n, results, which) runs the statements on a, b and c.
#define BENCH(name, T, Result, ...)                                                                                 \
  __global__ __vector__ void name##_kernel(GM_ADDR x, GM_ADDR y, GM_ADDR z, int32_t n, int32_t results, int32_t which) { \
    Bench<T, Result> bench(x, y, n);                                                                                \
    auto &a = bench.a, &b = bench.b;                                                                                \
    auto& c = bench.c;                                                                                              \
    auto& scratch = bench.scratch;                                                                                  \
    __VA_ARGS__;                                                                                                    \
    bench.finish(z, results);                                                                                       \
  }                                                                                                                 \
  CASE(name) { run_bench(words, sizeof(T), sizeof(Result), [](GM_ADDR x, GM_ADDR y, GM_ADDR z, const int64_t* more) { DOCC_LAUNCH(name##_kernel, 1, x, y, z, more[0], more[1], more[2]); }); }

static void run_bench(const int64_t* words, int size, int result_size, void (*start)(uint8_t*, uint8_t*, uint8_t*, const int64_t*)) {
  Copy<uint8_t> x(words[0], words[3] * size), y(words[1], words[3] * size), z(words[2], words[4] * result_size);
  start(x, y, z, words + 3);
  z.back();
}

#define ONE_OF(...) { int index = 0; __VA_ARGS__ }
#define OR(...) if (which == index++) __VA_ARGS__;
#define ARITHMETIC(T)                                                                                                 \
  OR(Add(c, a, b, n)) OR(Sub(c, a, b, n)) OR(Mul(c, a, b, n)) OR(Max(c, a, b, n)) OR(Min(c, a, b, n)) OR(Adds(c, a, T(3), n)) \
  OR(Muls(c, a, T(3), n)) OR(Maxs(c, a, T(3), n)) OR(Mins(c, a, T(3), n)) OR(Duplicate(c, T(3), n)) OR(CreateVecIndex(c, T(3), n)) OR(Relu(c, a, n))
#define FUNCTION(name) OR(name(c, a, scratch, n))
#define REAL                                                                                                          \
  OR(Div(c, a, b, n)) OR(Abs(c, a, n)) OR(Exp(c, a, n)) OR(Ln(c, a, n)) OR(Sqrt(c, a, n)) FUNCTION(Tanh) FUNCTION(Sin) FUNCTION(Cos)  \
  FUNCTION(Tan) FUNCTION(Erf) FUNCTION(Asin) FUNCTION(Acos) FUNCTION(Atan) FUNCTION(Sinh) FUNCTION(Cosh) FUNCTION(Asinh) FUNCTION(Acosh) \
  FUNCTION(Atanh) FUNCTION(Floor) FUNCTION(Ceil) FUNCTION(Round) FUNCTION(Trunc) FUNCTION(Sign) OR(Power(c, a, b, scratch, n))       \
  OR(Fmod(c, a, b, scratch, n)) OR(Rsqrt(c, a, n)) OR(Reciprocal(c, a, n))

BENCH(on_float32, float, float, ONE_OF(ARITHMETIC(float) REAL))
BENCH(on_float16, half, half, ONE_OF(ARITHMETIC(half) REAL))
BENCH(on_int32, int32_t, int32_t, ONE_OF(ARITHMETIC(int32_t)))
BENCH(on_int16, int16_t, int16_t, ONE_OF(OR(And(c, a, b, n)) OR(Or(c, a, b, n)) OR(Not(c, a, n)) OR(ShiftLeft(c, a, int16_t(3), n)) OR(ShiftRight(c, a, int16_t(3), n))))
#if DOCC_NPU_ARCH == 3510
BENCH(on_int64, int64_t, int64_t, ONE_OF(ARITHMETIC(int64_t)))
BENCH(only_on_a5, int64_t, int64_t, ONE_OF(OR(Div(c, a, b, n)) OR(Neg(c, a, n)) OR(Abs(c, a, n)) OR(Subs(c, a, int64_t(3), n))))
#endif

BENCH(float32_to_int32, float, int32_t, Cast(c, a, RoundMode(which), n))
BENCH(float32_to_float16, float, half, Cast(c, a, RoundMode(which), n))
BENCH(float32_to_float32, float, float, Cast(c, a, RoundMode(which), n))
BENCH(float16_to_float32, half, float, Cast(c, a, RoundMode(which), n))
BENCH(float16_to_uint8, half, uint8_t, Cast(c, a, RoundMode(which), n))
BENCH(int64_to_float32, int64_t, float, Cast(c, a, RoundMode(which), n))

// The comparison is rounded up, and so reads garbage.
BENCH(where, float, float, Compare(scratch, a, b, CMPMODE(which), (n + 63) / 64 * 64); PipeBarrier<PIPE_V>(); Select(c, scratch, a, -1.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, n))
BENCH(at_least_zero, float, float, Compares(scratch, a, 0.0f, CMPMODE::GE, (n + 63) / 64 * 64); PipeBarrier<PIPE_V>(); Select(c, scratch, a, b, SELMODE::VSEL_TENSOR_TENSOR_MODE, n))
BENCH(reduce, float, float, auto work = scratch.ReinterpretCast<float>(); ONE_OF(OR(ReduceSum(c, a, work, n)) OR(ReduceMax(c, a, work, n, true)) OR(ReduceMin(c, a, work, n, true))))
BENCH(spread, float, float, Brcb(c, a, 2, {2, 1}))
BENCH(take, float, float, Gather(c, a, b.ReinterpretCast<uint32_t>(), which, results))

// Rows of 5 from rows of 7, with one element of padding to the left and two to the right, and back to rows of 9.
__global__ __vector__ void pad_rows(__gm__ int32_t* from, __gm__ int32_t* to) {
  TPipe pipe;
  TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> queue;
  pipe.InitBuffer(queue, 1, 3 * 64);
  LocalTensor<int32_t> rows = queue.AllocTensor<int32_t>();
  DataCopyPad(rows, global(from), {3, 20, 8, 1, 0}, {true, 1, 2, -1});
  queue.EnQue(rows);
  rows = queue.DeQue<int32_t>();
  DataCopyPad(global(to), rows, {3, 32, 1, 4, 0});
  queue.FreeTensor(rows);
}

CASE(padded_rows) {
  Copy<int32_t> from(words[0], 21), to(words[1], 27);
  DOCC_LAUNCH(pad_rows, 1, from, to);
  to.back();
}

// Each block adds its eight numbers to the same eight, and after the barrier copies the totals over its own.
__global__ __mix__(0, 1) void share_totals(__gm__ float* parts, __gm__ float* totals) {
  TPipe pipe;
  TBuf<TPosition::VECOUT> buffer;
  pipe.InitBuffer(buffer, 32);
  const LocalTensor<float> values = buffer.Get<float>();
  load(values, parts + 8 * GetBlockIdx(), 8);
  flag<HardEvent::MTE2_MTE3>();
  SetAtomicAdd<float>();
  store(totals, values, 8);
  DisableDmaAtomic();
  SyncAll();
  load(values, totals, 8);
  flag<HardEvent::MTE2_MTE3>();
  store(parts + 8 * GetBlockIdx(), values, 8);
}

CASE(all_reduce) {
  Copy<float> parts(words[0], 8 * words[2]), totals(words[1], 8);
  DOCC_LAUNCH(share_totals, words[2], parts, totals);
  parts.back(), totals.back();
}

// Each block has a cache line of its own.
__global__ __vector__ void count_up(__gm__ int64_t* values) {
  GlobalTensor<int64_t> line = global(values + 8 * GetBlockIdx());
  for (int i = 1; i < 8; ++i) line.SetValue(i, line.GetValue(i - 1) + 1);
  DataCacheCleanAndInvalid<int64_t, CacheLine::SINGLE_CACHE_LINE, DcciDst::CACHELINE_OUT>(line);
}

CASE(scalar_lines) {
  Copy<int64_t> values(words[0], 24);
  DOCC_LAUNCH(count_up, 3, values);
  values.back();
}

__global__ __vector__ void speak(__gm__ int32_t* values) {
  AscendC::printf("block %ld, %f and %s\n", GetBlockIdx(), 0.5f, "text");
  if (GetBlockIdx() == 0) DumpTensor(global(values), 7, 2);
}

CASE(print_blocks) {
  Copy<int32_t> values(words[0], 2);
  DOCC_LAUNCH(speak, words[1], values);
}
