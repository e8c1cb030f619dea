// The fast way from a Python call into a library's C entry point. One copy serves all libraries.
#include <alloca.h>

#include "docc/spare.h"
#include "match.h"
#include "blas.h"
#include "stores.h"

using Entry = int (*)(const docc_value* arguments, docc_value* results, docc_error*, const docc_host*);

// The head of a plan; its patterns follow.
struct Plan {
  Entry entries[2];  // the fast version, and the checked one once it is built
  int64_t result_capacity;
  int64_t bounded_work;  // whether small arrays mean a short call
  int64_t argument_count, capture_count, value_count, lookup_count;
  PyObject* overload;
};

struct Host : docc_host {
  PyObject* overload;
  mutable PyObject* kept;  // a list of the objects that compiled code holds as handles
  mutable bool stopped;    // whether a signal's handler has raised
  mutable Stores stores;

  ~Host() { if (kept) Py_DecRef(kept); }
};

// Python has checked the type and rank of each result.
static bool receive(PyObject* object, docc_value& value) {
  if (value.kind != DOCC_ARRAY) return read_scalar(object, value);
  docc_block* block = (docc_block*)malloc(sizeof(docc_block));
  if (!block) return PyErr_NoMemory();
  *block = {1, nullptr, 0, shared(object), release_keeper};
  read_array((NdArray*)object, value.dtype, block, value);
  return true;
}

// The traceback keeps `kept` alive, so the locks of random generators would stay held with it.
static void release_leases(const Host& self) {
  PyObject *type, *error, *traceback;
  PyErr_Fetch(&type, &error, &traceback);
  Py_DecRef(PyObject_CallMethod(self.overload, "release_leases", "(O)", self.kept));
  PyErr_Restore(type, error, traceback);
}

static bool call_routine(const Host& self, const char* function, int argument_count, docc_value* arguments, int result_count, docc_value* results) {
  if (!self.kept) self.kept = Py_BuildValue("[]");
  PyObject* values = items_to_python(arguments, argument_count, self.overload);
  PyObject* returned = values ? PyObject_CallMethod(self.overload, "host_call", "sNO", function, values, self.kept) : nullptr;
  int received = 0;
  while (returned && received < result_count && receive(PyTuple_GetItem(returned, received), results[received])) ++received;
  const bool failed = !returned || received < result_count;
  while (failed && received--) discard(results);
  Py_DecRef(returned);
  if (failed && self.kept) release_leases(self);
  return failed;
}

static int call_python(const docc_host* host, const char* function, int argument_count, docc_value* arguments, int result_count, docc_value* results) {
  const Host& self = *static_cast<const Host*>(host);
  bool failed;
  if (argument_count == Stores::arguments && Stores::is_routine(function)) {
    if ((failed = !self.stores.defer(arguments))) with_gil([] { PyErr_NoMemory(); });
    return failed;
  }
  with_gil([&] { failed = call_routine(self, function, argument_count, arguments, result_count, results); });
  return failed;
}

static int interrupted(const docc_host* host) {
  bool* stopped = &static_cast<const Host*>(host)->stopped;
  if (!__atomic_load_n(stopped, __ATOMIC_RELAXED) && a_handler_raises()) __atomic_store_n(stopped, true, __ATOMIC_RELAXED);
  return __atomic_load_n(stopped, __ATOMIC_RELAXED);
}

static PyObject* run(Plan* plan, const docc_value* arguments, int64_t largest) {
  constexpr int64_t worth_releasing_the_gil = 128;
  const Host host{{call_python, find_blas, claim_cores, return_cores, interrupted}, plan->overload, nullptr, false, {}};
  docc_error error;
  for (Entry& entry : plan->entries) {
    if (!entry) {
      PyObject* built = PyObject_CallMethod(plan->overload, "load_checked_version", nullptr);
      if (!built) return nullptr;
      Py_DecRef(built);
    }
    docc_value* results = (docc_value*)alloca(plan->result_capacity * sizeof(docc_value));
    void* thread = plan->bounded_work && largest < worth_releasing_the_gil ? nullptr : PyEval_SaveThread();
    const int status = entry(arguments, results, &error, &host);
    if (thread) PyEval_RestoreThread(thread);
    if (!host.stores.carry_out(plan->overload)) {
      if (status == DOCC_OK) discard(results);
      return nullptr;
    }
    if (status == DOCC_OK) return to_python(results, plan->overload);
    if (status == DOCC_HOST_RAISED) return nullptr;
    if (status == DOCC_RAISED) break;
  }
  docc_value* next = error.values;
  PyObject* values = items_to_python(next, error.count, plan->overload);
  if (!values) return nullptr;
  return PyObject_CallMethod(plan->overload, "raise_error", "ssNyi", error.exception, error.message, values, error.file, error.line);
}

// Returns whether the plan matches, or matching has raised; `result` is then that of the call.
static bool attempt(Plan* plan, PyObject* const* arguments, PyObject*& result) {
  docc_value* values = (docc_value*)alloca((plan->value_count + 1) * sizeof(docc_value));
  docc_block* blocks = (docc_block*)alloca(plan->value_count * sizeof(docc_block));
  PyObject** held = (PyObject**)alloca(plan->lookup_count * sizeof(PyObject*));
  Matcher matcher{(const int64_t*)(plan + 1), values, blocks, held, values};
  bool matches = true;
  for (int64_t i = 0; matches && i < plan->argument_count; ++i) matches = matcher.match(arguments[i]);
  for (int64_t i = 0; matches && i < plan->capture_count; ++i) matches = matcher.match_capture();
  result = matches ? run(plan, values, matcher.largest) : nullptr;
  while (matcher.next_held != held) Py_DecRef(*--matcher.next_held);
  return matches || matcher.raised;
}

// `state` is a list of pairs of a plan and its overload, and what to call when none of them matches.
static PyObject* dispatch(PyObject* state, PyObject* const* arguments, ptrdiff_t count, PyObject* keywords) {
  PyObject *plans = PyTuple_GetItem(state, 0), *result;
  for (ptrdiff_t i = 0; !keywords && i < PyList_Size(plans); ++i) {
    PyObject* pair = shared(PyList_GetItem(plans, i));  // Another thread may take it off the list.
    Plan* plan = (Plan*)PyByteArray_AsString(PyTuple_GetItem(pair, 0));
    const bool matched = plan->argument_count == count && attempt(plan, arguments, result);
    Py_DecRef(pair);
    if (matched) return result;
  }
  return PyObject_Vectorcall(PyTuple_GetItem(state, 1), arguments, count, keywords);
}

#define EXPORT extern "C" __attribute__((visibility("default")))

EXPORT PyObject* docc_dispatcher(PyObject* state) {
  static PyMethodDef definition{"dispatch", (void*)dispatch, METH_FASTCALL | METH_KEYWORDS, nullptr};
  return PyCFunction_NewEx(&definition, state, nullptr);
}

EXPORT void docc_keep_spare(size_t bytes) { docc_spare_1.limit = bytes; }

EXPORT void docc_release_spare() { docc::spare::clear(); }

// `sample` is a read-only, transposed 2 x 3 array of float64. Returns whether it reads as one.
EXPORT int docc_initialise(PyObject* numpy_api, PyObject* dtypes, const char* numpy_extension, NdArray* sample) {
  static MemoryHandler handler{
      "docc", 1, nullptr,
      [](void*, size_t bytes) { return malloc(bytes); },
      [](void*, size_t count, size_t bytes) { return calloc(count, bytes); },
      [](void*, void* memory, size_t bytes) { return realloc(memory, bytes); },
      [](void*, void* memory, size_t bytes) { docc::spare::give(memory, bytes); }};
  numpy.table = (void**)PyCapsule_GetPointer(numpy_api, nullptr);
  memory_handler = PyCapsule_New(&handler, "mem_handler", nullptr);
  for (int i = 0; i <= DOCC_COMPLEX128; ++i) descrs[i] = (Descr*)shared(PyTuple_GetItem(dtypes, i));
  open_blas(numpy_extension);
  return numpy.table && memory_handler && sample->type == numpy.array_type() && sample->rank == 2 &&
         sample->descr == descrs[DOCC_FLOAT64] && sample->descr->item_size == 8 && sample->descr->kind == 'f' &&
         sample->shape[0] == 3 && sample->strides[1] == 24 && (sample->flags & (NPY_ALIGNED | NPY_WRITEABLE)) == NPY_ALIGNED;
}
