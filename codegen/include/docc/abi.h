#ifndef DOCC_ABI_H
#define DOCC_ABI_H
/* The calling convention of every library that docc builds. This is C. */

#include <stddef.h>
#include <stdint.h>

#define DOCC_MAX_RANK 32
#define DOCC_MAX_ERROR_VALUES 48

typedef enum {
  DOCC_OK,
  DOCC_RAISED,             /* The error record says what. Earlier writes have happened. */
  DOCC_PRECONDITION_FAILS, /* Nothing has run. These arguments need the checked version. */
  DOCC_HOST_RAISED         /* A callback of docc_host failed, and the host knows why. */
} docc_status;

typedef enum {
  DOCC_BOOL, DOCC_INT8, DOCC_INT16, DOCC_INT32, DOCC_INT64,
  DOCC_UINT8, DOCC_UINT16, DOCC_UINT32, DOCC_UINT64,
  DOCC_FLOAT16, DOCC_FLOAT32, DOCC_FLOAT64, DOCC_COMPLEX64, DOCC_COMPLEX128
} docc_dtype;

typedef enum {
  DOCC_ARRAY,   /* as.data, with rank, shape, strides and block */
  DOCC_NUMPY,   /* a NumPy scalar of the dtype, in as.bytes */
  DOCC_PYTHON,  /* a Python bool, int, float or complex, held like the NumPy scalar */
  DOCC_HANDLE,  /* a Python object, in as.data */
  DOCC_NONE,
  DOCC_LITERAL, /* a constant, as JSON in as.text */
  DOCC_TUPLE,   /* These three are followed by their as.integer items. */
  DOCC_LIST,
  DOCC_CALL     /* the first item, called on the others */
} docc_kind;

enum {
  DOCC_WRITEABLE = 1,
  DOCC_WHOLE = 2 /* the array object itself, and not a view of it */
};

/* A buffer and the number of its users. The last one calls release. */
typedef struct docc_block {
  int64_t references;
  void* memory;
  size_t bytes;
  void* keeper;
  void (*release)(struct docc_block*);
} docc_block;

typedef struct {
  int32_t kind;
  int32_t dtype;
  union {
    int64_t integer;
    double real;
    unsigned char bytes[16];
    void* data;
    const char* text;
  } as;
  int32_t rank;
  int32_t flags;
  docc_block* block; /* May be null in an argument. A result holds a reference to it. */
  int64_t shape[DOCC_MAX_RANK];
  int64_t strides[DOCC_MAX_RANK]; /* in bytes */
} docc_value;

typedef struct {
  const char* exception; /* module:class */
  const char* message;   /* a template for Python's str.format */
  const char* file;
  int32_t line;
  int32_t count; /* of the template's fields, whose values follow */
  docc_value values[DOCC_MAX_ERROR_VALUES];
} docc_error;

/* What the caller lends. It may be null for a function without host calls. */
typedef struct docc_host {
  /* Returns zero on success. The kind and dtype of each result are set beforehand. */
  int (*call)(const struct docc_host* host, const char* function, int argument_count,
              docc_value* arguments, int result_count, docc_value* results);
  /* Gives a CBLAS routine with 64-bit integers, such as "dgemm", or LAPACK's "dpotrf"; or null. */
  void* (*find_blas)(const char* name);
  /* Bracket calls of BLAS from our own threads, during which it must start none. */
  void (*claim_cores)(void);
  void (*return_cores)(void);
  /* Is asked about once a millisecond, by any thread of a long call. If it returns nonzero, as it
     then must to every thread, the call ends with DOCC_HOST_RAISED. It may be null. */
  int (*interrupted)(const struct docc_host* host);
} docc_host;

static inline void docc_release(docc_block* block) {
  if (block && __atomic_sub_fetch(&block->references, 1, __ATOMIC_ACQ_REL) == 0) {
    block->release(block);
  }
}

#endif
