// The runtime library of the platforms a2a3sim and a5sim: ACL, under the same runtime as on real NPUs.
// A kernel runs when it is launched. As on those, its fault is reported by the next wait.
#include <ascend/native/vendor.h>

#include "blocks.h"
#include "cube_unit.h"
#include "printing.h"
#include "vector_unit.h"

namespace docc::npu {
namespace {

constexpr int device_count = 2;
Device* const devices = new Device[device_count];
std::atomic<bool> initialised;
thread_local int selected = -1;
thread_local aclError last_status;
thread_local char last_text[1024];

// What a thread's next wait finds. Each hears of its own faults, once.
thread_local struct {
  aclError status;
  char text[1024];
  double seconds;
} pending[device_count];

aclError fail(aclError status, const std::string& text) {
  snprintf(last_text, sizeof last_text, "%s", text.c_str());
  return last_status = status;
}

aclError invalid(const std::string& text) { return fail(ACL_ERROR_INVALID_PARAM, text); }

int owner(const void* address) {
  for (int device = 0; device < device_count; ++device) {
    if (devices[device].memory.spans(address)) return device;
  }
  return -1;
}

double processor_seconds() {
  timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

// Does something with this thread's device.
template <class Action>
aclError with_device(Action action) {
  if (selected < 0) return fail(ACL_ERROR_RT_CONTEXT_NULL, "this thread has not called aclrtSetDevice");
  const std::lock_guard lock(devices[selected].mutex);
  return action(devices[selected]);
}

// Turns one end of a copy into the address of its bytes.
aclError reach(Device& device, bool writes, char*& address, size_t bytes, bool on_device) {
  const char* end = writes ? "destination" : "source";
  if (!on_device) return owner(address) < 0 ? ACL_SUCCESS : invalid(formatted("the %s is device memory, not the host's", end));
  Allocation* allocation = device.holding(address, bytes);
  if (!allocation) return invalid(formatted("the %s is %zu bytes ", end, bytes) + device.memory.describe(address));
  if ((writes ? allocation->last_launch : allocation->last_written) > device.awaited) return invalid(formatted("a kernel may still be using the %s; wait for its stream first", end));
  address = allocation->bytes_at(address);
  return ACL_SUCCESS;
}

aclError copy(void* destination, size_t to_pitch, const void* source, size_t from_pitch, size_t row_bytes, size_t rows, aclrtMemcpyKind kind) {
  return with_device([&](Device& device) {
    if (!rows || std::min(to_pitch, from_pitch) < row_bytes) return invalid("a copy has no rows, or rows that do not fit");
    char *to = (char*)destination, *from = (char*)source;
    aclError status = reach(device, true, to, (rows - 1) * to_pitch + row_bytes, kind != ACL_MEMCPY_DEVICE_TO_HOST);
    if (!status) status = reach(device, false, from, (rows - 1) * from_pitch + row_bytes, kind != ACL_MEMCPY_HOST_TO_DEVICE);
    if (!status && rows == 1 && to < from + row_bytes && from < to + row_bytes) status = invalid("the source overlaps the destination");
    for (size_t row = 0; !status && row < rows; ++row) memcpy(to + row * to_pitch, from + row * from_pitch, row_bytes);
    return status;
  });
}

std::string refusal(const Launch& launch, Device& device) {
  if (launch.architecture != chip.architecture) return formatted("it was built for dav-%d, and the chip is dav-%d", launch.architecture, chip.architecture);
  if (launch.kind == UNSTATED) return "a kernel must be __vector__, __cube__ or __mix__, and no template";
  if (launch.blocks < 1 || launch.blocks > 65535) return formatted("there can be 1 to 65535 blocks, not %ld", launch.blocks);
  if (launch.stream != &device) return "the stream is not this device's";
  for (int i = 0; i < launch.argument_count; ++i) {
    if (const void* address = launch.pointers[i]; address && owner(address) != selected) {
      return formatted("argument %d points to the memory of %s", i + 1, owner(address) < 0 ? "the host" : "another device");
    }
  }
  return "";
}

}  // namespace

void launch(const Launch& launch) {
  with_device([&](Device& device) {
    if (const std::string why = refusal(launch, device); !why.empty()) return invalid("invalid launch: " + why);
    auto& outcome = pending[selected];
    if (outcome.status) return ACL_SUCCESS;
    const char* variable = getenv("DOCC_SIM_LOG_PATH");
    const std::string folder = variable ? variable : "";
    ++device.launches;
    outcome.seconds -= processor_seconds();
    Run state{launch, device, !folder.empty()};
    const Scheduler done(state);
    outcome.seconds += processor_seconds();
    if ((outcome.status = done.status)) snprintf(outcome.text, sizeof outcome.text, "kernel %s: %s", launch.name, done.fault.c_str());
    const std::string unwritten = state.logs ? write_log(folder, launch, selected, done.log, done.fault) : "";
    return unwritten.empty() ? ACL_SUCCESS : invalid(unwritten);
  });
}

}  // namespace docc::npu

using namespace docc::npu;

bool docc::sim::is_device_address(const void* address) { return owner(address) >= 0; }

void docc::vendor::set_idle(void* memory, bool idle) {
  Device& device = devices[owner(memory)];
  const std::lock_guard lock(device.mutex);
  device.memory.near(memory)->idle = idle;
  device.allocations.at((char*)memory).poisoned = false;
}

extern "C" __attribute__((visibility("default"))) void docc_ascend_simulate(const char* name, int architecture, int cube_cores, int vector_cores, int buffer_budget) {
  chip = {"", architecture, cube_cores, vector_cores, std::min(buffer_budget, largest_unified_buffer)};
  snprintf(chip.name, sizeof chip.name, "%s", name);
}

aclError aclInit(const char*) {
  if (!chip.architecture) return invalid("docc_ascend_simulate has not chosen a chip");
  return initialised.exchange(true) ? fail(ACL_ERROR_REPEAT_INITIALIZE, "aclInit was called before") : ACL_SUCCESS;
}

const char* aclGetRecentErrMsg() { return last_text; }
const char* aclrtGetSocName() { return chip.name; }
aclError aclrtGetDeviceCount(uint32_t* count) { return *count = device_count, ACL_SUCCESS; }
aclError aclrtGetDevice(int32_t* device) { return selected < 0 ? fail(ACL_ERROR_RT_CONTEXT_NULL, "this thread has no device") : (*device = selected, ACL_SUCCESS); }

aclError aclrtGetLastError(aclrtLastErrLevel) {
  const aclError status = last_status;
  last_status = ACL_SUCCESS;
  return status;
}

aclError aclrtSetDevice(int32_t device) {
  if (!initialised) return fail(ACL_ERROR_UNINITIALIZE, "aclInit has not been called");
  if (device < 0 || device >= device_count) return fail(ACL_ERROR_RT_INVALID_DEVICEID, formatted("there is no simulated device %d", device));
  selected = device;
  return ACL_SUCCESS;
}

aclError aclrtGetDeviceInfo(uint32_t device, aclrtDevAttr attribute, int64_t* value) {
  if (device >= device_count) return fail(ACL_ERROR_RT_INVALID_DEVICEID, formatted("there is no simulated device %u", device));
  *value = attribute == ACL_DEV_ATTR_CUBE_CORE_NUM ? chip.cube_cores : chip.vector_cores;
  return ACL_SUCCESS;
}

aclError aclrtSetOpExecuteTimeOutV2(uint64_t microseconds, uint64_t* granted) {
  return with_device([&](Device& device) { return *granted = device.kernel_microseconds = microseconds, ACL_SUCCESS; });
}

// A device has one stream.
aclError aclrtCreateStream(aclrtStream* stream) {
  return with_device([&](Device& device) { return *stream = &device, ACL_SUCCESS; });
}

// The wait counts as having lasted as long as the kernels since the last one ran.
aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t milliseconds) {
  return with_device([&](Device& device) {
    if (stream != &device) return invalid("the stream is not this device's");
    device.awaited = device.launches;
    auto& outcome = pending[selected];
    const aclError status = std::exchange(outcome.status, ACL_SUCCESS);
    const bool late = std::exchange(outcome.seconds, 0) * 1000 > milliseconds && milliseconds >= 0;
    if (status) return fail(status, outcome.text);
    return late ? fail(ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, formatted("the stream's kernels ran for longer than %d milliseconds", milliseconds)) : ACL_SUCCESS;
  });
}

aclError aclrtMalloc(void** memory, size_t bytes, aclrtMemMallocPolicy) {
  docc::sim::Trap::install();
  return with_device([&](Device& device) {
    if (!bytes) return invalid("aclrtMalloc needs at least one byte");
    char* address = (char*)device.memory.allocate(bytes);
    std::unique_ptr<char[]> storage(address ? new (std::nothrow) char[bytes] : nullptr);
    if (address && !storage) device.memory.release(*device.memory.near(address));
    if (!storage) return fail(ACL_ERROR_RT_MEMORY_ALLOCATION, "out of simulated memory, whose size DOCC_SIM_MEMORY sets");
    device.memory.near(address)->open = true;  // so that a touch of its pages is a fault, and does not open them
    device.allocations[address] = {address, int64_t(bytes), device.allocation_count++, std::move(storage)};
    *memory = address;
    return ACL_SUCCESS;
  });
}

aclError aclrtFree(void* memory) {
  if (owner(memory) < 0) return invalid("aclrtFree was given the host's memory");
  Device& device = devices[owner(memory)];
  const std::lock_guard lock(device.mutex);
  const auto found = device.allocations.find((char*)memory);
  if (found == device.allocations.end()) return invalid("aclrtFree was given what aclrtMalloc did not give");
  if (found->second.last_launch > device.awaited) return invalid("a kernel may still be using the memory; wait for its stream first");
  device.allocations.erase(found);
  device.memory.release(*device.memory.near(memory));
  return ACL_SUCCESS;
}

aclError aclrtMemset(void* memory, size_t capacity, int32_t byte, size_t bytes) {
  return with_device([&](Device& device) {
    char* to = (char*)memory;
    const aclError status = bytes > capacity ? invalid("the fill is longer than its destination") : reach(device, true, to, bytes, true);
    if (!status) memset(to, byte, bytes);
    return status;
  });
}

aclError aclrtMemcpy(void* to, size_t capacity, const void* from, size_t bytes, aclrtMemcpyKind kind) { return copy(to, capacity, from, bytes, bytes, 1, kind); }

aclError aclrtMemcpy2d(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t row_bytes, size_t rows, aclrtMemcpyKind kind) {
  return kind == ACL_MEMCPY_DEVICE_TO_DEVICE ? invalid("aclrtMemcpy2d cannot copy within the device") : copy(to, to_pitch, from, from_pitch, row_bytes, rows, kind);
}
