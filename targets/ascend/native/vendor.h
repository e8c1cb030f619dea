// The device runtime on ACL. The simulator runs this same code, over its own acl.h.
#pragma once
#include <acl/acl.h>
#include <device/native/library.h>
#include <docc/ascend/abi.h>
#include <string.h>

#include <atomic>

namespace docc::vendor {

struct Npus {
  struct Device {
    aclrtStream stream = nullptr;
    uint64_t kernel_microseconds = 0;  // the limit that it has been told
  };
  struct Allocation { size_t bytes; int device; };

  std::mutex mutex;
  bool started = false;
  std::map<int, Device> devices;
  std::map<const char*, Allocation> allocations;
  std::atomic<int32_t> wait_milliseconds = 50'000;
  std::atomic<uint64_t> kernel_microseconds = 45'000'000;
};

// Never destroyed: arrays may be freed while the process exits.
static Npus& npus = *new Npus;

static Failure outcome(aclError status) {
  if (status == ACL_SUCCESS) return {};
  static thread_local char text[1024];
  const char* details = aclGetRecentErrMsg();
  const char* hint = status == ACL_ERROR_RT_STREAM_SYNC_TIMEOUT ? "; DOCC_STREAM_SYNC_TIMEOUT_MS sets the limit"
                     : status == ACL_ERROR_RT_AICORE_TIMEOUT    ? "; DOCC_OP_EXECUTE_TIMEOUT_US sets the limit"
                                                                : "";
  snprintf(text, sizeof text, "%.600s (ACL error %d%s)", details && *details ? details : "a call failed", status, hint);
  (void)aclrtGetLastError(ACL_RT_THREAD_LEVEL);  // Otherwise the next launch would be blamed.
  return {text, status == ACL_ERROR_RT_MEMORY_ALLOCATION};
}

static Failure start() {
  const std::lock_guard lock(npus.mutex);
  if (npus.started) return {};
  const aclError status = aclInit(nullptr);  // Another library of the process may have been first.
  npus.started = status == ACL_SUCCESS || status == ACL_ERROR_REPEAT_INITIALIZE;
  if (!npus.started) return outcome(status);
  outcome(status);
  return {};
}

static aclrtStream own_stream() {
  const std::lock_guard lock(npus.mutex);
  return npus.devices[library::entered].stream;
}

static Failure cores(int device, aclrtDevAttr kind, int& count) {
  int64_t found = 0;
  const Failure failure = outcome(aclrtGetDeviceInfo(device, kind, &found));
  count = int(found);
  return failure;
}

Failure count(int& devices) {
  uint32_t found = 0;
  Failure failure = start();
  if (!failure.text) failure = outcome(aclrtGetDeviceCount(&found));
  devices = int(found);
  return failure;
}

// A new thread has no device, which is -1 here.
Failure current(int& device) {
  if (const Failure failure = start(); failure.text) return failure;
  if (outcome(aclrtGetDevice(&device)).text) device = -1;
  return {};
}

Failure select(int device) {
  if (device < 0) return {};
  int now;
  Failure failure = current(now);
  // ACL counts each call as one more use of the device.
  if (!failure.text && now != device) failure = outcome(aclrtSetDevice(device));
  if (failure.text) return failure;
  const std::lock_guard lock(npus.mutex);
  Npus::Device& state = npus.devices[device];
  if (!state.stream) failure = outcome(aclrtCreateStream(&state.stream));
  if (uint64_t wanted = npus.kernel_microseconds, granted; !failure.text && state.kernel_microseconds != wanted) {
    failure = outcome(aclrtSetOpExecuteTimeOutV2(wanted, &granted));
    if (!failure.text) state.kernel_microseconds = wanted;
  }
  return failure;
}

Failure processors(int device, int& count) { return cores(device, ACL_DEV_ATTR_VECTOR_CORE_NUM, count); }

int holding(const void* address) {
  const std::lock_guard lock(npus.mutex);
  auto after = npus.allocations.upper_bound((const char*)address);
  if (after == npus.allocations.begin()) return -1;
  const auto& [start, allocation] = *--after;
  return size_t((const char*)address - start) < allocation.bytes ? allocation.device : -1;
}

Failure allocate(void*& memory, size_t bytes) {
  if (const Failure failure = outcome(aclrtMalloc(&memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST)); failure.text) return failure;
  const std::lock_guard lock(npus.mutex);
  npus.allocations[(const char*)memory] = {bytes, library::entered};
  return {};
}

// ACL's copies and aclrtFree do not wait for kernels. A fault that such a wait finds is kept for the next one.
static thread_local Failure unreported;

Failure wait(void* stream) {
  if (const Failure earlier = unreported; earlier.text) return unreported = {}, earlier;
  return outcome(aclrtSynchronizeStreamWithTimeout(stream && stream != (void*)-1 ? stream : own_stream(), npus.wait_milliseconds));
}

void release(void* memory) {
  static thread_local char kept[1024];
  if (const Failure failure = wait(nullptr); failure.text) unreported.text = failure.text == kept ? kept : strcpy(kept, failure.text);
  {
    const std::lock_guard lock(npus.mutex);
    npus.allocations.erase((const char*)memory);
  }
  (void)aclrtFree(memory);
}

Failure fill(void* memory, int byte, size_t bytes) {
  const Failure failure = wait(nullptr);
  return failure.text ? failure : outcome(aclrtMemset(memory, bytes, byte, bytes));
}

Failure copy_rows(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t row_bytes, size_t rows, docc_direction direction) {
  constexpr aclrtMemcpyKind kinds[] = {ACL_MEMCPY_HOST_TO_DEVICE, ACL_MEMCPY_DEVICE_TO_HOST, ACL_MEMCPY_DEVICE_TO_DEVICE};
  Failure failure = wait(nullptr);
  if (to_pitch == row_bytes && from_pitch == row_bytes) row_bytes *= rows, rows = 1;
  if (!failure.text && rows > 1 && direction != DOCC_WITHIN_DEVICE) {
    return outcome(aclrtMemcpy2d(to, to_pitch, from, from_pitch, row_bytes, rows, kinds[direction]));
  }
  for (size_t row = 0; row < rows && !failure.text; ++row) {
    failure = outcome(aclrtMemcpy((char*)to + row * to_pitch, row_bytes, (const char*)from + row * from_pitch, row_bytes, kinds[direction]));
  }
  return failure;
}

#ifdef DOCC_SIMULATED
size_t size_class(size_t bytes) { return std::max<size_t>(bytes, 1); }
#else
size_t size_class(size_t bytes) { return library::rounded_size(bytes); }
void set_idle(void*, bool) {}
#endif

}  // namespace docc::vendor

void* docc_ascend_stream() { return vendor::own_stream(); }

int docc_ascend_cube_cores(int* count) { return report(vendor::cores(library::entered, ACL_DEV_ATTR_CUBE_CORE_NUM, *count)); }

int docc_ascend_launched() { return docc_device_launched(vendor::outcome(aclrtGetLastError(ACL_RT_THREAD_LEVEL)).text); }

void docc_ascend_limit_time(int32_t wait_milliseconds, uint64_t kernel_microseconds) {
  vendor::npus.wait_milliseconds = wait_milliseconds;
  vendor::npus.kernel_microseconds = kernel_microseconds;
}
