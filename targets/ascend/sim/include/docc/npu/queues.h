// Buffers, queues and the flags between the pipes of one core.
#pragma once
#include "tensors.h"

enum pipe_t { PIPE_S = docc::npu::S, PIPE_V = docc::npu::V, PIPE_MTE2 = docc::npu::MTE2, PIPE_MTE3 = docc::npu::MTE3, PIPE_ALL = docc::npu::PIPES };
enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

namespace AscendC {

#define DOCC_EVENTS(a, b) a##_##b = docc::npu::a * 8 + docc::npu::b, b##_##a = docc::npu::b * 8 + docc::npu::a
enum class HardEvent : uint8_t { DOCC_EVENTS(MTE2, V), DOCC_EVENTS(MTE3, V), DOCC_EVENTS(MTE2, MTE3), DOCC_EVENTS(S, V), DOCC_EVENTS(S, MTE2), DOCC_EVENTS(S, MTE3) };
#undef DOCC_EVENTS
#define DOCC_ENDS(event) docc::npu::Pipe(int(event) / 8), docc::npu::Pipe(int(event) % 8)
using TEventID = int8_t;

template <HardEvent event>
void SetFlag(int32_t id, DOCC_CALLER) { docc::npu::set_flag(DOCC_ENDS(event), id, DOCC_SITE); }
template <HardEvent event>
void WaitFlag(int32_t id, DOCC_CALLER) { docc::npu::wait_flag(DOCC_ENDS(event), id, DOCC_SITE); }

template <pipe_t pipe>
void PipeBarrier(DOCC_CALLER) {
  static_assert(pipe != PIPE_S, "the scalar pipe has no barrier");
  docc::npu::barrier(docc::npu::Pipe(pipe), DOCC_SITE);
}

template <TPosition from, TPosition to, int32_t depth>
class TQueBind {
  static constexpr bool loads = from != TPosition::VECOUT, stores = to != TPosition::VECIN;
  static_assert((from == TPosition::GM && to == TPosition::VECIN) || (from == TPosition::VECOUT && to == TPosition::GM) || (from == TPosition::VECIN && to == TPosition::VECOUT),
                "a queue is at VECIN or VECOUT, or binds the first to the second");
  static_assert(depth > 0, "a queue's depth is at least 1");
  friend class TPipe;
  int id = -1;

 public:
  template <class T>
  LocalTensor<T> AllocTensor(DOCC_CALLER) { return {docc::npu::allocate(id, DOCC_SITE)}; }
  template <class T>
  bool EnQue(const LocalTensor<T>& tensor, DOCC_CALLER) { return docc::npu::enqueue(id, tensor.simulated, DOCC_SITE), true; }
  template <class T>
  LocalTensor<T> DeQue(DOCC_CALLER) { return {docc::npu::dequeue(id, DOCC_SITE)}; }
  template <class T>
  void FreeTensor(LocalTensor<T>& tensor, DOCC_CALLER) { docc::npu::release(id, tensor.simulated, DOCC_SITE); }
};

template <TPosition position, int32_t depth>
class TQue : public TQueBind<position == TPosition::VECIN ? TPosition::GM : position, position == TPosition::VECIN ? position : TPosition::GM, depth> {};

template <TPosition position = TPosition::VECCALC>
class TBuf {
  static_assert(position != TPosition::GM, "a TBuf is in the Unified Buffer");
  friend class TPipe;
  int id = -1;

 public:
  template <class T>
  LocalTensor<T> Get(DOCC_CALLER) { return {docc::npu::whole_buffer(id, -1, DOCC_SITE)}; }
  template <class T>
  LocalTensor<T> Get(uint32_t count, DOCC_CALLER) { return {docc::npu::whole_buffer(id, int64_t(count) * sizeof(T), DOCC_SITE)}; }
};

class TPipe {
  int opened_at;

  static bool assign(int& id, int made, docc::npu::Site site) {
    if (id >= 0) docc::npu::refuse(site, "it has its buffers already");
    id = made;
    return true;
  }

 public:
  TPipe(DOCC_CALLER) : opened_at(line.number) { docc::npu::open_pipe(this, DOCC_SITE); }
  TPipe(const TPipe&) = delete;
  ~TPipe() { docc::npu::close_pipe({"~TPipe", opened_at}); }

  template <TPosition from, TPosition to, int32_t depth>
  bool InitBuffer(TQueBind<from, to, depth>& queue, uint8_t buffers, uint32_t bytes, DOCC_CALLER) {
    using namespace docc::npu;
    constexpr bool loads = TQueBind<from, to, depth>::loads, stores = TQueBind<from, to, depth>::stores;
    return assign(queue.id, make_queue(loads ? VECIN : VECOUT, loads ? MTE2 : V, stores ? MTE3 : V, depth, buffers, bytes, DOCC_SITE), DOCC_SITE);
  }
  template <TPosition position>
  bool InitBuffer(TBuf<position>& buffer, uint32_t bytes, DOCC_CALLER) {
    using namespace docc::npu;
    return assign(buffer.id, make_queue(Position(position), V, V, 0, 1, bytes, DOCC_SITE), DOCC_SITE);
  }

  TEventID FetchEventID(HardEvent event, DOCC_CALLER) { return docc::npu::free_event(DOCC_ENDS(event), false, DOCC_SITE); }
  template <HardEvent event>
  TEventID FetchEventID(DOCC_CALLER) { return FetchEventID(event, line); }
  template <HardEvent event>
  TEventID AllocEventID(DOCC_CALLER) { return docc::npu::free_event(DOCC_ENDS(event), true, DOCC_SITE); }
  template <HardEvent event>
  void ReleaseEventID(TEventID id, DOCC_CALLER) { docc::npu::release_event(DOCC_ENDS(event), id, DOCC_SITE); }
};
#undef DOCC_ENDS

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() { return (AscendC::TPipe*)docc::npu::live_pipe(); }
