/* The runtime library of a device platform. Programs and Python share one copy in a process, and
   with it the pool of buffers. A function that returns int gives zero, or else what failed. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum { DOCC_DEVICE_OK, DOCC_DEVICE_FAILED, DOCC_DEVICE_OUT_OF_MEMORY } docc_device_status;
typedef enum { DOCC_TO_DEVICE, DOCC_TO_HOST, DOCC_WITHIN_DEVICE } docc_direction;

/* Host addresses that stand for device memory. The host's bytes mean nothing. */
typedef struct {
  char* host;
  char* device;
  size_t bytes;
} docc_twin;

/* What one thread is doing. The counters only grow. */
typedef struct {
  int64_t launches, bytes_to_device, bytes_to_host;
  int32_t device;       /* on which programs run */
  int32_t results_stay; /* whether the caller wants its results on the device */
  const docc_twin* lent; /* the arguments that are on the device already */
  int64_t lent_count;
  docc_twin* left;       /* the results that stayed there, each a buffer that the caller must free */
  int64_t left_count;
  void* error;           /* the docc_error of the running program */
  const char* file;      /* the Python source of what it is doing */
  int32_t line;
  char message[2048];    /* why the last function failed */
} docc_device_thread;

docc_device_thread* docc_device_this_thread(void);

int docc_device_count(int* count);
/* Makes a device the vendor's current one for this thread; `previous` is for docc_device_leave. */
int docc_device_enter(int device, int* previous);
/* Waits for what is pending, whether or not it fails. */
void docc_device_leave(int previous);
int docc_device_processors(int* count);
/* The device that holds an address, or -1. */
int docc_device_holding(const void* address, int* device);

int docc_device_allocate(size_t bytes, void** memory);
void docc_device_free(void* memory);
/* Gives the current device's idle buffers back to the vendor's runtime. */
int docc_device_trim(void);
/* The bytes of the current device's buffers that are in use, and that are idle in the pool. */
void docc_device_usage(size_t* used, size_t* idle);
int docc_device_leave_result(void* host, void* memory, size_t bytes);

int docc_device_copy(void* to, const void* from, size_t bytes, int direction);
int docc_device_copy_rows(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t row_bytes, size_t rows, int direction);
int docc_device_fill(void* memory, int byte, size_t bytes);
/* Counts a launch. `refusal` is why the vendor's runtime did not accept it, or null. */
int docc_device_launched(const char* refusal);
/* Waits for one of the vendor's streams. Null is ours, the default stream; -1 is all of them. */
int docc_device_wait(void* stream);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
