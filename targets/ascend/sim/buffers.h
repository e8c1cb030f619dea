// The Unified Buffer's budget, the life cycle of queues, and the checks of a local operand.
#pragma once
#include "pipes.h"

namespace docc::npu {

inline Buffer& buffer_of(Core& core, const Local& tensor, const char* role) {
  if (tensor.buffer < 0) fault("the %s is a LocalTensor that has no buffer", role);
  if (size_t(tensor.buffer) >= core.buffers.size()) fault("the %s has outlived its TPipe", role);
  Buffer& buffer = core.buffers[tensor.buffer];
  if (buffer.state == Buffer::FREE || buffer.lease != tensor.lease) fault("the %s is used after FreeTensor", role);
  if (buffer.state == Buffer::QUEUED) fault("the %s is used after EnQue", role);
  return buffer;
}

// Checked bytes of the Unified Buffer.
struct Operand {
  int64_t at = 0, size = 0;
  uint8_t *bytes = nullptr, *garbage = nullptr;
  Position position = GM;

  Operand() = default;
  Operand(Core& core, const Local& tensor, int64_t size, const char* role, int alignment = block_bytes) : at(tensor.at), size(size) {
    const Buffer& buffer = buffer_of(core, tensor, role);
    if (at % alignment) fault("the %s starts at byte %ld of its buffer, which is not a multiple of %d", role, at - buffer.at, alignment);
    if (at + size > tensor.end) fault("the %s needs bytes %ld to %ld of a buffer of %ld", role, at - buffer.at, at + size - buffer.at, tensor.end - buffer.at);
    bytes = core.bytes + at, garbage = core.garbage + at, position = buffer.position;
  }
  explicit operator bool() const { return bytes; }
  bool overlaps(const Operand& other) const { return at < other.at + other.size && other.at < at + size; }
};

inline bool all_zero(const uint8_t* bytes, int64_t count) { return !count || (!*bytes && !memcmp(bytes, bytes + 1, count - 1)); }

inline void spoil(Core& core, const Buffer& buffer) { memset(core.garbage + buffer.at, 0xff, buffer.end - buffer.at); }

inline Queue& queue_of(Core& core, int queue) {
  if (queue < 0 || size_t(queue) >= core.queues.size()) fault("InitBuffer has not been called for it");
  return core.queues[queue];
}

inline Buffer& member_of(Core& core, int queue, const Local& tensor) {
  Buffer& buffer = buffer_of(core, tensor, "tensor");
  if (buffer.queue != queue) fault("the tensor is not from this queue");
  if (tensor.at != buffer.at) fault("the tensor is a view, and not the one that the queue gave");
  return buffer;
}

inline Local handle(const Core& core, int index) {
  const Buffer& buffer = core.buffers[index];
  return {buffer.at, buffer.end, index, buffer.lease};
}

// Queues order their pipes with flags like any other, so a kernel's own ids can clash with theirs.
inline void signal_end(Core& core, Buffer& buffer, Pipe from, Pipe to) { set(core, from, to, buffer.event = unreserved_event(core, from, to, true)); }

inline void await_end(Core& core, Buffer& buffer, Pipe from, Pipe to) {
  if (buffer.event < 0) return trace(core, pipe_names[to]);
  wait(core, from, to, buffer.event);
  core.events[from][to].reserved &= ~(1 << buffer.event);
  buffer.event = -1;
}

void open_pipe(void* pipe, Site site) {
  const Call call(site);
  if (call.core.pipe) fault("another TPipe is alive");
  call.core.pipe = pipe;
}

void* live_pipe() {
  const Call call({"GetTPipePtr", 0});
  if (!call.core.pipe) fault("no TPipe is alive");
  return call.core.pipe;
}

void close_pipe(Site site) {
  const Call call(site);
  Core& core = call.core;
  for (Buffer& buffer : core.buffers) {
    const Queue& queue = core.queues[buffer.queue];
    if (!queue.depth) continue;
    if (buffer.state != Buffer::FREE) fault("a tensor of a %s queue was never %s", position_names[buffer.position], buffer.state == Buffer::QUEUED ? "dequeued" : "freed");
    if (buffer.event >= 0) await_end(core, buffer, queue.consumer, queue.producer);
  }
  drain(core);
  core.buffers.clear(), core.queues.clear();
  core.pipe = nullptr, core.used_bytes = 0;
}

int make_queue(Position position, Pipe producer, Pipe consumer, int depth, int count, int64_t bytes, Site site) {
  const Call call(site);
  Core& core = call.core;
  if (run->launch.kind == CUBE) fault("a __cube__ kernel has no Unified Buffer");
  if (!count || !bytes) fault("it needs at least one buffer of at least one byte");
  bytes = rounded_up(bytes, block_bytes);
  if (const int64_t needed = core.used_bytes + count * bytes; needed > chip.buffer_budget) {
    fault("the buffers need %ld bytes, and the Unified Buffer of %s has %d to give", needed, chip.name, chip.buffer_budget);
  }
  if (core.buffers.size() + count > most_buffers) fault("a kernel can have at most 64 buffers");
  int neighbours = count;
  for (const Buffer& buffer : core.buffers) neighbours += buffer.position == position && core.queues[buffer.queue].depth;
  if (depth && neighbours > event_ids) fault("the queues at %s can have at most 8 buffers together", position_names[position]);

  const int queue = core.queues.size();
  core.queues.push_back({producer, consumer, depth, int(core.buffers.size()), count});
  for (int i = 0; i < count; ++i, core.used_bytes += bytes) {
    core.buffers.push_back({core.used_bytes, core.used_bytes + bytes, queue, position, depth ? Buffer::FREE : Buffer::FILLING});
    if (!depth) spoil(core, core.buffers.back());
  }
  core.record.buffer_bytes = std::max(core.record.buffer_bytes, core.used_bytes);
  if (run->logs) add_item(core.record.buffers, formatted("[\"%s\",%d,%ld]", position_names[position], count, bytes));
  return queue;
}

Local whole_buffer(int queue, int64_t bytes, Site site) {
  const Call call(site);
  Local tensor = handle(call.core, queue_of(call.core, queue).first);
  if (tensor.at + bytes > tensor.end) fault("it asks for %ld bytes of a buffer of %ld", bytes, tensor.end - tensor.at);
  if (bytes >= 0) tensor.end = tensor.at + bytes;
  return tensor;
}

Local allocate(int id, Site site) {
  const Call call(site);
  Core& core = call.core;
  Queue& queue = queue_of(core, id);
  for (int tried = 0; tried < queue.count; ++tried) {
    const int index = queue.first + queue.next;
    queue.next = (queue.next + 1) % queue.count;
    Buffer& buffer = core.buffers[index];
    if (buffer.state != Buffer::FREE) continue;
    await_end(core, buffer, queue.consumer, queue.producer);
    buffer.state = Buffer::FILLING;
    ++buffer.lease;
    spoil(core, buffer);
    return handle(core, index);
  }
  fault("none of the queue's %d buffers is free, which hangs the core", queue.count);
}

void enqueue(int id, const Local& tensor, Site site) {
  const Call call(site);
  Queue& queue = queue_of(call.core, id);
  Buffer& buffer = member_of(call.core, id, tensor);
  if (queue.waiting.size() == size_t(queue.depth)) fault("the queue is full at its depth of %d", queue.depth);
  signal_end(call.core, buffer, queue.producer, queue.consumer);
  buffer.state = Buffer::QUEUED;
  queue.waiting.push_back(tensor.buffer);
}

Local dequeue(int id, Site site) {
  const Call call(site);
  Queue& queue = queue_of(call.core, id);
  if (queue.waiting.empty()) fault("the queue is empty");
  const int index = queue.waiting.front();
  queue.waiting.erase(queue.waiting.begin());
  await_end(call.core, call.core.buffers[index], queue.producer, queue.consumer);
  call.core.buffers[index].state = Buffer::DRAINING;
  return handle(call.core, index);
}

void release(int id, const Local& tensor, Site site) {
  const Call call(site);
  const Queue& queue = queue_of(call.core, id);
  Buffer& buffer = member_of(call.core, id, tensor);
  signal_end(call.core, buffer, queue.consumer, queue.producer);
  buffer.state = Buffer::FREE;
}

void local_value(const Local& element, void* value, int bytes, bool write, Site site) {
  const Call call(site);
  const Operand operand(call.core, element, bytes, "element", bytes);
  issue(call.core, S, bytes);
  touch(call.core, operand.at, bytes, write);
  if (write) memcpy(operand.bytes, value, bytes), memset(operand.garbage, 0, bytes);
  else if (!all_zero(operand.garbage, bytes)) fault("the element holds garbage");
  else memcpy(value, operand.bytes, bytes);
}

}  // namespace docc::npu
