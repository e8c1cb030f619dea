/* Calls a library through its generated header, with no Python: driver REQUEST RESPONSE.
   c_caller.py writes the one file and reads the other, and defines ENTRY and CAPACITY. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#ifdef ON_DEVICE
#include <docc/device/abi.h>
#endif

static const size_t item_sizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8, 8, 16};
static FILE *request, *response;

static void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "the C driver cannot %s\n", what);
  exit(2);
}

static void* allocate(size_t bytes) {
  void* memory = NULL;
  require(!posix_memalign(&memory, 64, bytes ? bytes : 1), "allocate memory");
  return memory;
}

static void get(void* to, size_t bytes) { require(fread(to, 1, bytes, request) == bytes, "read its request"); }
static void put(const void* from, size_t bytes) { require(fwrite(from, 1, bytes, response) == bytes, "write its response"); }
static void put_number(int64_t number) { put(&number, sizeof number); }

static int64_t get_number(void) {
  int64_t number;
  get(&number, sizeof number);
  return number;
}

static void put_text(const char* text) {
  put_number(strlen(text));
  put(text, strlen(text));
}

static void put_elements(const docc_value* array, int axis, const char* first) {
  const size_t item = item_sizes[array->dtype];
  if (axis == array->rank) {
    put(first, item);
  } else if (axis == array->rank - 1 && array->strides[axis] == (int64_t)item && array->shape[axis]) {
    put(first, item * array->shape[axis]);
  } else {
    for (int64_t i = 0; i < array->shape[axis]; ++i) put_elements(array, axis + 1, first + i * array->strides[axis]);
  }
}

/* Lets go of a value and its items, after writing them if asked. Returns the one after them. */
static const docc_value* consume(const docc_value* value, int writes) {
  const docc_value* next = value + 1;
  if (writes) put(value, sizeof *value);
  if (writes && value->kind == DOCC_LITERAL) put_text(value->as.text);
  if (writes && value->kind == DOCC_ARRAY) put_elements(value, 0, value->as.data);
  if (value->kind == DOCC_ARRAY) docc_release(value->block);
  for (int64_t i = 0; value->kind >= DOCC_TUPLE && i < value->as.integer; ++i) next = consume(next, writes);
  return next;
}

static int64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ll + now.tv_nsec;
}

int main(int count, char** words) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  require(count == 3 && (request = fopen(words[1], "rb")) && (response = fopen(words[2], "wb")), "open its files");
  const int64_t device = get_number(), warmups = get_number(), buffer_count = get_number(), argument_count = get_number();
#ifdef ON_DEVICE
  docc_device_this_thread()->device = device;
#endif
  (void)device;
  char** buffers = allocate(buffer_count * sizeof *buffers);
  int64_t* sizes = allocate(buffer_count * sizeof *sizes);
  docc_value* arguments = allocate(argument_count * sizeof *arguments);
  for (int64_t i = 0; i < buffer_count; ++i) buffers[i] = allocate(sizes[i] = get_number());
  for (docc_value* argument = arguments; argument < arguments + argument_count; ++argument) {
    const int64_t buffer = get_number();
    get(argument, sizeof *argument);
    if (argument->kind == DOCC_ARRAY) argument->as.data = buffers[buffer] + argument->as.integer;
  }
  const long contents = ftell(request);

  static docc_value results[CAPACITY];
  static docc_error error;
  int status;
  int64_t elapsed;
  for (int64_t call = 0;; ++call) {
    fseek(request, contents, SEEK_SET);
    for (int64_t i = 0; i < buffer_count; ++i) get(buffers[i], sizes[i]);
    const int64_t start = nanoseconds();
    status = ENTRY(arguments, results, &error, NULL);
    elapsed = nanoseconds() - start;
    if (status != DOCC_OK || call == warmups) break;
    consume(results, 0);
  }

  put_number(status);
  put_number(elapsed);
  if (status == DOCC_OK) {
    consume(results, 1);
    for (int64_t i = 0; i < buffer_count; ++i) put(buffers[i], sizes[i]);
  } else if (status == DOCC_RAISED) {
    put_text(error.exception);
    put_text(error.message);
    put_text(error.file ? error.file : "");
    put_number(error.line);
    put_number(error.count);
    const docc_value* next = error.values;
    for (int i = 0; i < error.count; ++i) next = consume(next, 1);
  }
  for (int64_t i = 0; i < buffer_count; ++i) free(buffers[i]);
  free(buffers), free(sizes), free(arguments);
  fclose(request);
  require(!fclose(response), "write its response");
  return 0;
}
