// Each RULE is a kernel that breaks one rule if `bad`, and keeps all of them if not.
// test_npu_faults.py reads its first line: the chips that have the rule, the blocks, and the message.
#include "npu.h"

#define RULE(chips, blocks, message) if (rule == __LINE__)

using In = TQue<TPosition::VECIN, 1>;
using Out = TQue<TPosition::VECOUT, 1>;
using Spare = TBuf<TPosition::VECCALC>;
constexpr uint32_t budget = DOCC_NPU_ARCH == 3510 ? 253952 : 188160;

__aicore__ inline void flush(__gm__ float* place) { DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE, DcciDst::CACHELINE_OUT>(global(place)); }

__aicore__ void on_buffers(int32_t rule, bool bad) {
  TPipe pipe;
  In in, more;
  Out out;
  Spare spares[65];

  RULE(all, 1, "InitBuffer at line .*: the buffers need .* bytes, and the Unified Buffer of Ascend") { pipe.InitBuffer(in, 2, 32), pipe.InitBuffer(spares[0], budget - 64 + bad); }
  RULE(all, 1, "at most 64 buffers") { for (int i = 0; i < 64 + bad; ++i) pipe.InitBuffer(spares[i], 32); }
  RULE(all, 1, "queues at VECIN can have at most 8 buffers") { pipe.InitBuffer(out, 8, 32), pipe.InitBuffer(in, 4, 32), pipe.InitBuffer(more, 4 + bad, 32); }
  RULE(all, 1, "at least one buffer of at least one byte") { pipe.InitBuffer(in, 1, !bad); }
  RULE(all, 1, "it has its buffers already") { pipe.InitBuffer(in, 1, 32), pipe.InitBuffer(bad ? in : more, 1, 32); }
  RULE(all, 1, "another TPipe is alive") { if (bad) TPipe second; }
  RULE(all, 1, "AllocTensor .* InitBuffer has not been called") { if (bad) in.AllocTensor<float>(); }
  RULE(all, 1, "asks for 36 bytes of a buffer of 32") { pipe.InitBuffer(spares[0], 32), spares[0].Get<float>(8 + bad); }
}

__aicore__ void on_queues(int32_t rule, bool bad, __gm__ float* x, __gm__ float* y) {
  TPipe pipe;
  In in, other;
  Out out;
  pipe.InitBuffer(in, 2, 64), pipe.InitBuffer(other, 1, 64), pipe.InitBuffer(out, 1, 64);
  LocalTensor<float> t = in.AllocTensor<float>(), u = out.AllocTensor<float>(), v;
  load(t, x, 16);
  const auto pass = [&] { in.EnQue(t), t = in.DeQue<float>(); };
  const auto put = [&] { out.EnQue(u), u = out.DeQue<float>(), store(y, u, 16); };

  RULE(all, 1, "none of the queue's 1 buffers is free") { if (!bad) out.FreeTensor(u); u = out.AllocTensor<float>(); }
  RULE(all, 1, "the queue is full at its depth of 1") { v = in.AllocTensor<float>(), in.EnQue(v); if (!bad) v = in.DeQue<float>(); pass(), in.FreeTensor(v); }
  RULE(all, 1, "the queue is empty") { if (!bad) in.EnQue(t); in.DeQue<float>(); }
  RULE(all, 1, "the tensor is not from this queue") { (bad ? other : in).EnQue(t), in.DeQue<float>(); }
  RULE(all, 1, "the tensor is a view") { in.EnQue(t[bad ? 8 : 0]), in.DeQue<float>(); }
  RULE(all, 1, "the first source is used after EnQue") { in.EnQue(t); if (bad) Abs(u, t, 16); in.DeQue<float>(); }
  RULE(all, 1, "the destination is used after FreeTensor") { v = u, out.FreeTensor(u), u = out.AllocTensor<float>(), Duplicate(bad ? v : u, 0.0f, 8); }
  RULE(all, 1, "FreeTensor .* used after FreeTensor") { if (bad) in.FreeTensor(t); }
  RULE(all, 1, "a LocalTensor that has no buffer") { Duplicate(bad ? v : u, 0.0f, 8); }
  RULE(all, 1, "a tensor of a VECIN queue was never freed") { if (bad) other.AllocTensor<float>(); }
  RULE(all, 1, "a tensor of a VECIN queue was never dequeued") { if (bad) other.EnQue(other.AllocTensor<float>()); }
  RULE(all, 1, "V reads .* which MTE2 may still be writing; it needs the flag MTE2_V") { if (!bad) pass(); Abs(u, t, 16); }
  RULE(all, 1, "MTE3 reads .* it needs the flag MTE2_MTE3") { pass(); if (!bad) flag<HardEvent::MTE2_MTE3>(); store(y, t, 16); }
  RULE(all, 1, "garbage reaches global memory, from element 0") { Duplicate(u, 1.0f, 16); if (bad) out.FreeTensor(u), u = out.AllocTensor<float>(); put(); }
  RULE(all, 1, "the flag MTE2_V with id 0 is set already") { in.EnQue(t), SetFlag<HardEvent::MTE2_V>(!bad), WaitFlag<HardEvent::MTE2_V>(!bad), in.DeQue<float>(); }
  in.FreeTensor(t), out.FreeTensor(u);
}

// x and y have 256 elements, and so have a, b and c, which are written, and t and fresh, which are not.
__aicore__ void on_tensors(int32_t rule, bool bad, __gm__ float* x, __gm__ float* y, int64_t host, int64_t freed) {
  TPipe pipe;
  TBuf<TPosition::VECIN> inputs[2];
  TBuf<TPosition::VECOUT> outputs[2];
  Spare spare;
  for (int i = 0; i < 2; ++i) pipe.InitBuffer(inputs[i], 1024), pipe.InitBuffer(outputs[i], 1024);
  pipe.InitBuffer(spare, 1024);
  const LocalTensor<float> a = inputs[0].Get<float>(), b = inputs[1].Get<float>(), c = outputs[0].Get<float>(), fresh = outputs[1].Get<float>(), t = spare.Get<float>();
  const LocalTensor<uint8_t> bytes = spare.Get<uint8_t>();
  const LocalTensor<int32_t> i = a.ReinterpretCast<int32_t>();
  Duplicate(a, 1.0f, 256), Duplicate(b, 2.0f, 256), Duplicate(c, 3.0f, 256);
  PipeBarrier<PIPE_ALL>();
  const int64_t block = GetBlockIdx();
  const DataCopyPadExtParams<float> plain;
  const auto all = [] { PipeBarrier<PIPE_ALL>(); };
  const auto keep = [&](int count) { all(), store(y, fresh, count); };

  // Alignment, bounds and overlap
  RULE(all, 1, "Add at line .*: the second source starts at byte 4 of its buffer, which is not a multiple of 32") { Add(c, a, b[bad ? 1 : 8], 8); }
  RULE(all, 1, "the destination starts at byte 16") { load(a[bad ? 4 : 8], x + 1, 1); }
  RULE(all, 1, "the first source needs bytes 32 to 1028 of a buffer of 1024") { Abs(c, a[8], 248 + bad); }
  RULE(all, 1, "the destination needs bytes 0 to 36 of a buffer of 32") { Duplicate(spare.Get<float>(8), 0.0f, 8 + bad); }
  RULE(all, 1, "the element needs bytes 1024 to 1028") { a.GetValue(255 + bad); }
  RULE(all, 1, "the destination needs bytes 0 to 1056") { DataCopyPad(a, global(x), {uint16_t(32 + bad), 4, 0, 0, 0}, plain); }
  RULE(all, 1, "the source is 1024 bytes at byte 4 of a buffer of 1024 bytes") { load(a, x + bad, 256); }
  RULE(all, 1, "the destination is 4 bytes at byte -4 of a buffer") { store(y - bad, c, 1); }
  RULE(all, 1, "the destination is 1028 bytes at byte 0") { DataCopyPad(global(y), c, {2, 4, 0, uint16_t(1016 + 4 * bad), 0}); }
  RULE(all, 1, "4 bytes after the size that SetGlobalBuffer was given") { GlobalTensor<float> g; g.SetGlobalBuffer(x, 8), DataCopy(a, g[bad], 8); }
  RULE(all, 1, "a GlobalTensor that has no buffer") { DataCopy(a, bad ? GlobalTensor<float>() : global(x), 8); }
  RULE(all, 1, "which is in no buffer of this device") { load(a, bad ? (__gm__ float*)host : x, 1); }
  RULE(all, 1, "of a freed buffer") { load(a, bad ? (__gm__ float*)freed : x, 1); }
  RULE(all, 1, "through a pointer and not a GlobalTensor") { if (bad) *y = 1; }
  RULE(all, 1, "the source is not aligned to its element") { DataCopy(a, global((__gm__ float*)((GM_ADDR)x + 4 - bad)), 8); }
  RULE(all, 1, "two operands overlap in part") { Add(a, b, a[bad ? 8 : 0], 16); }
  RULE(all, 1, "the destination overlaps the source") { DataCopy(a[8], a, bad ? 16 : 8); }
  RULE(all, 1, "the two ends of a widening cast must not overlap") { Cast(a, (bad ? a : b).ReinterpretCast<half>(), RoundMode::CAST_NONE, 8); }
  RULE(all, 1, "Tanh .* the destination and a source must not overlap") { Tanh(bad ? a : c, a, bytes, 8); }
  RULE(all, 1, "the scratch space and an operand must not overlap") { Tanh(bad ? t : c, a, bytes, 8); }
  RULE(all, 1, "the mask and a source must not overlap") { Compare(bytes, bad ? t : a, b, CMPMODE::LT, 64); }

  // Parameters
  RULE(all, 1, "DataCopy .* 36 bytes are no multiple of 32") { DataCopy(a, global(x), 8 + bad); }
  RULE(all, 1, "DataCopy .* 28 bytes are no multiple of 32") { DataCopy(global(y), c, 8 - bad); }
  RULE(all, 1, "Compare .* 128 bytes are no multiple of 256") { Compare(bytes, a, b, CMPMODE::LT, bad ? 32 : 64); }
  RULE(all, 1, "blockCount is 4096") { DataCopyPad(a, global(x), {uint16_t(4095 + bad), 0, 0, 0, 0}, plain); }
  RULE(all, 1, "blockLen is 2097152") { DataCopyPad(a, global(x), {0, uint32_t(2097148 + 4 * bad), 0, 0, 0}, plain); }
  RULE(all, 1, "blockLen is 5, which is no multiple") { DataCopyPad(a, global(x), {1, uint32_t(4 + bad), 0, 0, 0}, plain); }
  RULE(all, 1, "rsv must be 0") { DataCopyPad(global(y), c, {1, 4, 0, 0, bad}); }
  RULE(all, 1, "the padding in bytes is 36") { DataCopyPad(a, global(x), {1, 4, 0, 0, 0}, {true, 0, uint8_t(8 + bad), 0.0f}); }
  RULE(all, 1, "the padding of an 8-byte type must be 0") { DataCopyPad(a.ReinterpretCast<int64_t>(), global((__gm__ int64_t*)x), {1, 8, 0, 0, 0}, {true, 0, 1, bad}); }
  RULE(a5sim, 1, "the gap in the Unified Buffer is 65536") { DataCopyPad(a, global(x), {1, 4, 0, uint32_t(65535 + bad), 0}, plain); }
  RULE(a2a3sim, 1, "no such copy from GM to VECCALC") { load(bad ? t : a, x, 8); }
  RULE(all, 1, "no such copy to GM from VECCALC") { store(y, bad ? t : c, 8); }
  RULE(all, 1, "no such copy from GM to VECOUT") { DataCopy(bad ? c : a, global(x), 8); }
  RULE(all, 1, "the work buffer needs bytes 0 to 32 of a buffer of 28") { ReduceSum(c, a, spare.Get<float>(8 - bad), 256); }
  RULE(all, 1, "the destination starts at byte 4 .* not a multiple of 8") { ReduceMax(c[2 - bad], a, t, 256); }
  RULE(all, 1, "the scratch space needs bytes 0 to 768") { Erf(c, a, spare.Get<uint8_t>(768 - bad), 8); }
  RULE(a5sim, 1, "a count of 0 is not harmless on A5") { Abs(c, a, !bad); }
  RULE(all, 1, "the count is -1") { Abs(c, a, bad ? -1 : 1); }
  RULE(all, 1, "cannot cast between these types with CAST_NONE") { Cast(i, b, bad ? RoundMode::CAST_NONE : RoundMode::CAST_TRUNC, 8); }
  RULE(a5sim, 1, "cannot cast between these types with CAST_NONE") { Cast(b, i, bad ? RoundMode::CAST_NONE : RoundMode::CAST_RINT, 8); }
  RULE(a2a3sim, 1, "only EQ for this type") { Compares(bytes, i, 0, bad ? CMPMODE::LT : CMPMODE::EQ, 64); }
  RULE(all, 1, "a scalar needs VSEL_TENSOR_SCALAR_MODE") { Select(c, bytes, a, 0.0f, bad ? SELMODE::VSEL_TENSOR_TENSOR_MODE : SELMODE::VSEL_TENSOR_SCALAR_MODE, 8); }
  RULE(a2a3sim, 1, "cannot shift by 33 bits") { ShiftRight(i, i, 32 + bad, 8); }
  RULE(all, 1, "Gather .* the source needs bytes 0 to 1028") { Duplicate(i, 1020, 8), all(), Gather(c, b, i.ReinterpretCast<uint32_t>(), 4 * bad, 8); }
  RULE(all, 1, "offset 0 is not a multiple") { Duplicate(i, 4 - bad, 8), all(), Gather(c, b, i.ReinterpretCast<uint32_t>(), 0, 8); }
  RULE(all, 1, "Brcb .* the destination needs bytes 0 to 1280") { Brcb(c, a, 4 + bad, {1, 8}); }
  RULE(all, 1, "dstBlkStride must not be 0") { Brcb(c, a, 1, {!bad, 8}); }
  RULE(all, 1, "the atomic mode was set for another type") { bad ? SetAtomicAdd<half>() : SetAtomicAdd<float>(), store(y, c, 8), DisableDmaAtomic(); }
  RULE(all, 1, "the device has only %d") { AscendC::printf(bad ? "%3d" : "%d", 1); }
  RULE(all, 1, "value 1 does not suit %f") { AscendC::printf(bad ? "%f" : "%d", 1); }

  // Garbage
  RULE(all, 1, "garbage reaches global memory, from element 7 of row 0") { Duplicate(fresh, 0.0f, 8 - bad), keep(8); }
  RULE(all, 1, "garbage reaches global memory, from element 5") { load(a, x, 5), all(), Add(fresh, b, a, 8), keep(5 + bad); }
  RULE(all, 1, "garbage reaches global memory, from element 1") { DataCopyPad(fresh, global(x), {1, 4, 0, 0, 0}, {!bad, 0, 1, 0.0f}), keep(8); }
  RULE(all, 1, "garbage reaches global memory, from element 0") { Duplicate(t, 0.0f, 9), all(), ReduceSum(fresh, t, a, 9 + bad), keep(1); }
  RULE(all, 1, "garbage reaches global memory, from element 0") { ReduceSum(c, a, b, 8), all(), Abs(fresh, bad ? b : a, 8), keep(1); }
  RULE(all, 1, "garbage reaches global memory, from element 3") { load(a, x, 3), all(), Compare(bytes, a, b, CMPMODE::LT, 64), all(), Select(fresh, bytes, b, c, SELMODE::VSEL_TENSOR_TENSOR_MODE, 8), keep(3 + bad); }
  RULE(all, 1, "garbage reaches global memory, from element 2") { Duplicate(t, 0.0f, 2), all(), Cast(fresh.ReinterpretCast<int32_t>(), t, RoundMode::CAST_RINT, 8), keep(2 + bad); }
  RULE(all, 1, "garbage reaches global memory, from element 0") { Asin(fresh, bad ? b : a, bytes, 8), keep(8); }
  RULE(all, 1, "GetValue .* the element holds garbage") { (bad ? t : a).GetValue(0); }
  RULE(all, 1, "an offset is garbage") { Duplicate(t, 0.0f, 7), all(), Gather(c, b, t.ReinterpretCast<uint32_t>(), 0, 7 + bad); }

  // The order of pipes
  RULE(a2a3sim, 1, "V reads .* V may still be writing; it needs PipeBarrier<PIPE_V>") { Abs(c, a, 8); if (!bad) PipeBarrier<PIPE_V>(); Abs(b, c, 8); }
  RULE(a2a3sim, 1, "V writes .* V may still be reading") { Abs(c, a, 8); if (!bad) PipeBarrier<PIPE_V>(); Abs(a, a, 8); }
  RULE(a2a3sim, 1, "V writes .* V may still be writing") { Abs(c, a, 9), Abs(c[bad ? 8 : 16], a, 8); }
  RULE(all, 1, "MTE2 writes .* V may still be reading; it needs the flag V_MTE2") { Abs(c, a, 8); if (!bad) flag<HardEvent::V_MTE2>(); load(a, x, 8); }
  RULE(all, 1, "MTE3 reads .* it needs the flag V_MTE3") { Abs(c, a, 8); bad ? flag<HardEvent::MTE3_V>() : flag<HardEvent::V_MTE3>(); store(y, c, 8); }
  RULE(all, 1, "V writes .* it needs the flag MTE3_V") { store(y, c, 8); if (!bad) flag<HardEvent::MTE3_V>(); Abs(c, a, 8); }
  RULE(all, 1, "it needs the flag MTE2_V") { if (!bad) load(a, x, 8); SetFlag<HardEvent::MTE2_V>(0); if (bad) load(a, x, 8); WaitFlag<HardEvent::MTE2_V>(0), Abs(c, a, 8); }
  RULE(all, 1, "S reads .* it needs the flag V_S") { Abs(c, a, 8); if (!bad) flag<HardEvent::V_S>(); c.GetValue(0); }
  RULE(all, 1, "V reads .* it needs the flag S_V") { a.SetValue(0, 1.0f); if (!bad) flag<HardEvent::S_V>(); Abs(c, a, 8); }
  RULE(all, 1, "it needs PipeBarrier<PIPE_MTE2>") { load(a, x, 8); if (!bad) PipeBarrier<PIPE_MTE2>(); load(a, y, 8); }
  RULE(all, 1, "MTE3 writes the global memory of line .* it needs PipeBarrier<PIPE_MTE3>") { store(y, c, 8); if (!bad) PipeBarrier<PIPE_MTE3>(); store(y + 7, c, 8); }
  RULE(all, 1, "MTE2 reads the global memory .* it needs the flag MTE3_MTE2") { store(y, c, 8); if (!bad) flag<HardEvent::MTE3_MTE2>(); load(a, y, 8); }
  RULE(all, 1, "MTE3 writes the global memory .* it needs the flag MTE2_MTE3") { load(a, y, 8), flag<HardEvent::MTE2_V>(); if (!bad) flag<HardEvent::V_MTE3>(); store(y, c, 8); }
  RULE(all, 1, "it needs PipeBarrier<PIPE_MTE3>") { DataCopyPad(global(y), c, {4, 8, 0, 8, 0}), DataCopyPad(global(y + 6 + bad), c, {3, 8, 0, 8, 0}); }
  RULE(all, 1, "the flag V_S with id 1 is not set") { SetFlag<HardEvent::V_S>(0), WaitFlag<HardEvent::V_S>(bad); }
  RULE(all, 1, "event ids are 0 to 7, not 8") { SetFlag<HardEvent::V_S>(7 + bad), WaitFlag<HardEvent::V_S>(7); }
  RULE(all, 1, "all 8 ids of V_S are taken") { for (int n = 0; n < 8 + bad; ++n) pipe.AllocEventID<HardEvent::V_S>(); }
  RULE(all, 1, "id 1 was not allocated") { pipe.ReleaseEventID<HardEvent::V_S>(pipe.AllocEventID<HardEvent::V_S>() + bad); }

  // The scalar cache
  RULE(all, 1, "the scalar cache holds a write to this memory") { global(y).SetValue(0, 1.0f); if (!bad) flush(y); all(), load(a, y, 8); }
  RULE(all, 1, "the scalar cache holds an old value") { global(y).GetValue(0), store(y, c, 8), all(); if (!bad) flush(y); global(y).GetValue(1); }
  RULE(all, 1, "written back over newer data") { global(y).GetValue(0), store(y, c, 8), all(); if (!bad) flush(y); global(y).SetValue(9, 1.0f), flush(y); }
  RULE(all, 1, "S reads the global memory .* it needs the flag MTE3_S") { store(y, c, 8); if (!bad) flag<HardEvent::MTE3_S>(); global(y).GetValue(0); }

  // Between cores, and what a kernel leaves behind
  RULE(all, 3, "block . writes byte (32|64) of a buffer of 1024 bytes at line .*, and block . writes it") { store(y + 8 * block, c, 8 + bad); }
  RULE(all, 2, "block 1 writes byte 32 .* and block 0 reads it") { block ? store(y + 8, c, 8) : load(a, y, 8 + bad); }
  RULE(all, 2, "block 1 writes byte 400 .* and block 0 reads it") { block ? (load(a, y, 100), store(y + 100, c, 1)) : (load(a, y + 1, 99 + bad), load(b, y + 2, 8)); }
  RULE(all, 2, "atomically updates") { if (block || !bad) SetAtomicAdd<float>(); store(y, c, 8), DisableDmaAtomic(); }
  RULE(all, 2, "writes back the cache line of") { __gm__ float* own = y + block * (16 - bad); global(own).SetValue(0, 1.0f), flush(own); }
  RULE(all, 2, "writes byte 0 .* reads it|reads byte 0 .* writes it") { if (block) store(y, c, 8); if (!bad) SyncAll(); if (!block) load(a, y, 8); }
  RULE(all, 3, "only 2 of 3 blocks reach SyncAll") { if (block || !bad) SyncAll(); }
  RULE(all, 65, "65 blocks cannot meet on .* cores") { if (bad) SyncAll(); }
  RULE(all, 1, "SyncAll .* a scalar write is still in the cache") { global(y).SetValue(0, 1.0f); if (bad) SyncAll(); flush(y); }
  RULE(all, 1, "the kernel's end: a scalar write is still in the cache") { global(y).SetValue(0, 1.0f), flush(y + 15 + bad); }
  RULE(all, 1, "the flag S_V was set and never waited for") { SetFlag<HardEvent::S_V>(0); if (!bad) WaitFlag<HardEvent::S_V>(0); }
  RULE(all, 1, "the atomic mode is still on") { SetAtomicMax<float>(); if (!bad) SetAtomicNone(); }
  RULE(all, 4, "the kernel stopped itself, in block 2") { if (bad && block == 2) Trap(); }
  RULE(all, 1, "ascendc_assert at line .*: !bad is false") { ascendc_assert(!bad, "rule %d\n", rule); }
}

__global__ __mix__(0, 1) void tested(int32_t rule, bool bad, __gm__ float* x, __gm__ float* y, int64_t host, int64_t freed) {
  on_buffers(rule, bad), on_queues(rule, bad, x, y), on_tensors(rule, bad, x, y, host, freed);
}

CASE(run_rule) {
  float zeros[256] = {};
  Copy<float> x(int64_t(zeros), 256), y(int64_t(zeros), 256);
  const int64_t freed = int64_t(Memory(96).data());
  DOCC_LAUNCH(tested, words[2], words[0], words[1], x, y, int64_t(zeros), freed);
}

__global__ __vector__ void idle(__gm__ float*) {}
__global__ __aicore__ void kindless() {}
__global__ __vector__ void meet() { SyncAll(); }
__global__ __cube__ void cube_with_buffer() { on_queues(0, false, nullptr, nullptr); }
__global__ __vector__ void copy_one(__gm__ float* from, __gm__ float* to) { global(to).SetValue(0, global(from).GetValue(0)), flush(to); }
__global__ __vector__ void spin(bool calls, int64_t turns) {
  for (volatile int64_t turn = 0; turn != turns; turn = turn + 1) {
    if (calls) PipeBarrier<PIPE_ALL>();
  }
}

CASE(blocks) { DOCC_LAUNCH(idle, words[0], nullptr); }
CASE(host_pointer) { float value; DOCC_LAUNCH(idle, 1, &value); }
CASE(no_kind) { DOCC_LAUNCH(kindless, 1); }
CASE(barrier_without_mix) { DOCC_LAUNCH(meet, 2); }
CASE(buffer_on_cube) { DOCC_LAUNCH(cube_with_buffer, 1); }
CASE(long_copy) { char host[33]; upload(Memory(32).data(), host, 33); }
CASE(long_fill) { fill(Memory(32).data(), 0, 33); }
CASE(reversed_copy) { Memory memory(64); download(memory.data(), memory.data() + 32, 32); }
CASE(overlapping_copy) { Memory memory(64); copy(memory.data(), memory.data() + 16, 32); }
CASE(spin_for) { for (int i = 0; i < words[2]; ++i) DOCC_LAUNCH(spin, 1, words[0], words[1]); }

// The words say whether the copy is of the kernel's output, and whether it goes to the device.
CASE(copy_without_waiting) {
  Memory buffers[] = {Memory(4), Memory(4)};
  float value = 0, *place = buffers[words[0]].data<float>();
  DOCC_LAUNCH(copy_one, 1, buffers[0].data<float>(), buffers[1].data<float>());
  if (words[1]) aclrtMemcpy(place, 4, &value, 4, ACL_MEMCPY_HOST_TO_DEVICE);
  else aclrtMemcpy(&value, 4, place, 4, ACL_MEMCPY_DEVICE_TO_HOST);
  check(docc_ascend_launched(), "a copy", Place::here());  // which asks for the last error
}
