// The runtime library of platform="sim": simulated GPUs, under the same runtime as real ones.
// As on those, a kernel's fault is reported by the next copy or wait, not by its launch.
#include <device/native/traps.h>
#include <gpu/native/vendor.h>

#include "blocks.h"

namespace docc::sim {

__thread Indices indices;

namespace {

constexpr int device_count = 2;
constexpr int processor_count = 2;  // so few that grid-stride loops go round at small sizes

uint64_t setting(const char* variable, uint64_t otherwise) {
  const char* text = getenv(variable);
  return text && *text ? strtoull(text, nullptr, 10) : otherwise;
}

struct Device {
  std::mutex mutex;
  GuardedMemory memory{setting("DOCC_SIM_MEMORY", uint64_t(8) << 30), 16};
  Blocks blocks{setting("DOCC_SIM_SEED", 0)};
};

Device* const devices = new Device[device_count];
thread_local int selected;
// Each thread hears of its own faults, once. A real GPU would fail all work from then on.
thread_local std::string unreported[device_count];
thread_local Status last_status;
thread_local char last_text[1024];

Status fail(Status status, const std::string& text) {
  snprintf(last_text, sizeof last_text, "%s", text.c_str());
  return last_status = status;
}

int owner(const void* address) {
  for (int device = 0; device < device_count; ++device) {
    if (devices[device].memory.spans(address)) return device;
  }
  return -1;
}

// The selected device, for one operation.
struct Session {
  Device& device = devices[selected];
  const std::lock_guard<std::mutex> lock{device.mutex};

  Status pending() {
    std::string fault;
    fault.swap(unreported[selected]);
    return fault.empty() ? SUCCESS : fail(FAULT, fault);
  }

  // Opens one end of a copy.
  Status open(const char* end, const void* address, size_t bytes, bool on_device) {
    if (!on_device) return owner(address) < 0 ? SUCCESS : fail(INVALID, formatted("the %s is device memory, not the host's", end));
    GuardedMemory::Buffer* buffer = device.memory.near(address);
    if (!buffer || buffer->idle || !buffer->holds(address, bytes)) {
      return fail(INVALID, formatted("the %s is %zu bytes ", end, bytes) + device.memory.describe(address));
    }
    device.memory.open(*buffer);
    return SUCCESS;
  }
};

std::string refusal(const Launch& launch) {
  const dim3 grid = launch.grid, block = launch.block;
  if (!grid.x || !grid.y || !grid.z || grid.x > INT32_MAX || grid.y > 65535 || grid.z > 65535) {
    return formatted("a grid cannot have (%u, %u, %u) blocks", grid.x, grid.y, grid.z);
  }
  const double threads = double(block.x) * block.y * block.z;
  if (!threads || threads > most_threads || block.z > 64) return formatted("a block cannot have (%u, %u, %u) threads", block.x, block.y, block.z);
  if (launch.shared_bytes > most_shared_bytes) return formatted("a block cannot have %zu bytes of shared memory", launch.shared_bytes);
  for (int i = 0; i < launch.argument_count; ++i) {
    const void* address = launch.arguments[i].is_pointer ? *(void* const*)launch.arguments[i].bytes : nullptr;
    if (address && owner(address) != selected) {
      return formatted("argument %d points to the memory of %s", i + 1, owner(address) < 0 ? "the host" : "another device");
    }
  }
  return "";
}

// Any other buffer is opened when the kernel first touches it, which takes longer.
void open_arguments(const Launch& launch, GuardedMemory& memory) {
  for (const Argument* argument = launch.arguments; argument != launch.arguments + launch.argument_count; ++argument) {
    for (size_t offset = 0; offset + sizeof(void*) <= argument->size; offset += sizeof(void*)) {
      void* word;
      memcpy(&word, (const char*)argument->bytes + offset, sizeof word);
      if (GuardedMemory::Buffer* buffer = memory.near(word)) memory.open(*buffer);
    }
  }
}

}  // namespace

bool is_device_address(const void* address) { return owner(address) >= 0; }

void run(const Launch& launch) {
  if (const std::string why = refusal(launch); !why.empty()) return void(fail(INVALID, "invalid launch: " + why));
  Session session;
  Device& device = session.device;
  if (!unreported[selected].empty()) return;
  SharedMemory shared(launch);
  open_arguments(launch, device.memory);
  Trap trap(device.memory);
  std::string fault = trap.run([&] { device.blocks.run(launch, shared); });
  if (shared.guards(trap.address)) fault = formatted("an access beyond the %zu bytes of dynamic shared memory", launch.shared_bytes);
  const uint3 thread = indices.thread, block = indices.block;
  if (!fault.empty()) fault += formatted(", by thread (%u, %u, %u)", thread.x, thread.y, thread.z);
  else fault = device.blocks.fault;
  if (!fault.empty()) fault += formatted(" in block (%u, %u, %u)", block.x, block.y, block.z);
  const std::string stray = device.memory.close();
  if (!fault.empty() || !stray.empty()) unreported[selected] = formatted("kernel %s: ", launch.name) + (fault.empty() ? stray : fault);
}

int barrier(bool vote, int place) { return Blocks::active->barrier(vote, place); }

uint64_t exchange(Exchange kind, uint64_t value, int lane, int width, bool whole_warp) {
  return Blocks::active->exchange(kind, value, lane, whole_warp ? width : 0);
}

Status GetLastError() {
  const Status status = last_status;
  last_status = SUCCESS;
  return status;
}

const char* GetErrorString(Status) { return last_text; }
Status GetDeviceCount(int* count) { return *count = device_count, SUCCESS; }
Status GetDevice(int* device) { return *device = selected, SUCCESS; }
Status DeviceGetAttribute(int* value, Attribute, int) { return *value = processor_count, SUCCESS; }
Status DeviceSynchronize() { return Session().pending(); }

Status SetDevice(int device) {
  if (device < 0 || device >= device_count) return fail(INVALID, formatted("there is no simulated device %d", device));
  selected = device;
  return SUCCESS;
}

Status PointerGetAttributes(PointerAttributes* attributes, const void* address) {
  *attributes = {owner(address), owner(address) < 0 ? nullptr : (void*)address};
  return SUCCESS;
}

Status Malloc(void** memory, size_t bytes) {
  Trap::install();
  *memory = Session().device.memory.allocate(bytes);
  return *memory ? SUCCESS : fail(OUT_OF_MEMORY, "out of simulated memory, whose size DOCC_SIM_MEMORY sets");
}

Status Free(void* memory) {
  Device& device = devices[owner(memory)];
  const std::lock_guard lock(device.mutex);
  device.memory.release(*device.memory.near(memory));
  return SUCCESS;
}

void set_idle(void* memory, bool idle) {
  Device& device = devices[owner(memory)];
  const std::lock_guard lock(device.mutex);
  GuardedMemory::Buffer& buffer = *device.memory.near(memory);
  buffer.idle = idle;
  buffer.poisoned = false;
}

Status Memcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t row_bytes, size_t rows, Direction direction) {
  Session session;
  const size_t to_bytes = (rows - 1) * to_pitch + row_bytes, from_bytes = (rows - 1) * from_pitch + row_bytes;
  Status status = session.pending();
  if (!status && std::min(to_pitch, from_pitch) < row_bytes) status = fail(INVALID, "a pitch is less than a row");
  if (!status) status = session.open("destination", to, to_bytes, direction != TO_HOST);
  if (!status) status = session.open("source", from, from_bytes, direction != TO_DEVICE);
  if (!status && rows == 1 && to < (const char*)from + from_bytes && from < (char*)to + to_bytes) status = fail(INVALID, "the source overlaps the destination");
  for (size_t row = 0; !status && row < rows; ++row) memcpy((char*)to + row * to_pitch, (const char*)from + row * from_pitch, row_bytes);
  session.device.memory.close();
  return status;
}

Status MemsetAsync(void* memory, int byte, size_t bytes, void*) {
  Session session;
  const Status status = session.open("destination", memory, bytes, true);
  if (!status) memset(memory, byte, bytes);
  session.device.memory.close();
  return status;
}

}  // namespace docc::sim
