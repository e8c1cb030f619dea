/* What the runtime library of an Ascend platform has beyond docc/device/abi.h. */
#pragma once
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The stream of the device that this thread has entered. */
void* docc_ascend_stream(void);
int docc_ascend_cube_cores(int* count);
/* Counts the launch that this thread has just made, or tells why it was refused. */
int docc_ascend_launched(void);
/* How long a wait for the stream, and one kernel, may take. */
void docc_ascend_limit_time(int32_t wait_milliseconds, uint64_t kernel_microseconds);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
