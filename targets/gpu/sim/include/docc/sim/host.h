// The simulator's side of the few runtime calls that docc makes. They act as CUDA's of the same names.
#pragma once
#include "kernels.h"

namespace docc::sim {

enum Status { SUCCESS, INVALID, OUT_OF_MEMORY, FAULT };
enum Direction { TO_DEVICE, TO_HOST, WITHIN_DEVICE };
enum Attribute { PROCESSORS };
struct PointerAttributes { int device; void* devicePointer; };

#pragma GCC visibility push(default)
Status GetLastError();
const char* GetErrorString(Status status);
#pragma GCC visibility pop

// Only the runtime library can call these.
Status GetDeviceCount(int* count);
Status GetDevice(int* device);
Status SetDevice(int device);
Status DeviceGetAttribute(int* value, Attribute attribute, int device);
Status PointerGetAttributes(PointerAttributes* attributes, const void* address);
Status Malloc(void** memory, size_t bytes);
Status Free(void* memory);
Status Memcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t row_bytes, size_t rows, Direction direction);
Status MemsetAsync(void* memory, int byte, size_t bytes, void* stream);
Status DeviceSynchronize();
void set_idle(void* memory, bool idle);

}  // namespace docc::sim
