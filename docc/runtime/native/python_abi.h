// The few parts of CPython's and NumPy 2's binary interfaces that the bridge uses. Declaring them
// here saves users the development headers. The bridge checks the layouts before it is used.
#pragma once
#include <stddef.h>
#include <stdint.h>

struct PyObject {
  char counts[OBJECT_HEADER_BYTES - sizeof(void*)];
  PyObject* type;
};

struct PyMethodDef {
  const char* name;
  void* function;
  int flags;
  const char* doc;
};
constexpr int METH_FASTCALL = 0x80, METH_KEYWORDS = 0x2, Py_EQ = 2;

extern "C" {
extern PyObject _Py_NoneStruct, *PyExc_TypeError, *PyExc_MemoryError;
void Py_IncRef(PyObject*);
void Py_DecRef(PyObject*);
PyObject* Py_BuildValue(const char*, ...);
PyObject* PyBool_FromLong(long);
PyObject* PyLong_FromLongLong(long long);
long long PyLong_AsLongLongAndOverflow(PyObject*, int*);
PyObject* PyFloat_FromDouble(double);
PyObject* PyComplex_FromDoubles(double, double);
int PyObject_IsTrue(PyObject*);
PyObject* PyTuple_New(ptrdiff_t);
PyObject* PyTuple_GetItem(PyObject*, ptrdiff_t);
int PyTuple_SetItem(PyObject*, ptrdiff_t, PyObject*);
PyObject* PyTuple_GetSlice(PyObject*, ptrdiff_t, ptrdiff_t);
PyObject* PySequence_List(PyObject*);
PyObject* PyList_GetItem(PyObject*, ptrdiff_t);
ptrdiff_t PyList_Size(PyObject*);
ptrdiff_t PyObject_Size(PyObject*);
char* PyByteArray_AsString(PyObject*);
PyObject* PyDict_GetItem(PyObject*, PyObject*);
int PyDict_Next(PyObject*, ptrdiff_t*, PyObject**, PyObject**);
PyObject* PyCell_Get(PyObject*);
PyObject* PyFunction_GetCode(PyObject*);
PyObject* PyFunction_GetDefaults(PyObject*);
PyObject* PyFunction_GetKwDefaults(PyObject*);
PyObject* PyObject_GetAttr(PyObject*, PyObject*);
PyObject* PyObject_GenericGetDict(PyObject*, void*);
PyObject* PyObject_GetItem(PyObject*, PyObject*);
int PyObject_RichCompareBool(PyObject*, PyObject*, int);
PyObject* PyObject_Call(PyObject*, PyObject*, PyObject*);
PyObject* PyObject_CallMethod(PyObject*, const char*, const char*, ...);
PyObject* PyObject_Vectorcall(PyObject*, PyObject* const*, size_t, PyObject*);
PyObject* PyCFunction_NewEx(PyMethodDef*, PyObject*, PyObject*);
PyObject* PyCapsule_New(void*, const char*, void*);
void* PyCapsule_GetPointer(PyObject*, const char*);
void PyErr_Clear();
void PyErr_Fetch(PyObject**, PyObject**, PyObject**);
void PyErr_Restore(PyObject*, PyObject*, PyObject*);
int PyErr_CheckSignals();
void PyErr_SetString(PyObject*, const char*);
PyObject* PyErr_NoMemory();
void* PyEval_SaveThread();
void PyEval_RestoreThread(void*);
int PyGILState_Ensure();
void PyGILState_Release(int);
}

struct Descr : PyObject {
  PyObject* scalar_type;
  char kind, code, byte_order, unused;
  int type_number;
  uint64_t flags;
  ptrdiff_t item_size;
};

struct NdArray : PyObject {
  char* data;
  int rank;
  ptrdiff_t *shape, *strides;
  PyObject* base;
  Descr* descr;
  int flags;
  void *weak_references, *buffer_info;
  PyObject* memory_handler;
};
constexpr int NPY_OWNDATA = 0x4, NPY_ALIGNED = 0x100, NPY_WRITEABLE = 0x400, NPY_CONTIGUOUS = 0x3;

struct MemoryHandler {
  char name[127];
  uint8_t version;
  void* context;
  void* (*malloc)(void*, size_t);
  void* (*calloc)(void*, size_t, size_t);
  void* (*realloc)(void*, void*, size_t);
  void (*free)(void*, void*, size_t);
};

// NumPy's table of functions, by their fixed places in it.
struct NumPy {
  void** table;

  PyObject* array_type() const { return (PyObject*)table[2]; }
  PyObject* scalar(const void* data, Descr* descr) const {
    return ((PyObject * (*)(const void*, Descr*, PyObject*)) table[60])(data, descr, nullptr);
  }
  // Steals the reference to descr.
  NdArray* new_array(Descr* descr, int rank, const int64_t* shape, const int64_t* strides, void* data, int flags) const {
    using New = NdArray* (*)(PyObject*, Descr*, int, const int64_t*, const int64_t*, void*, int, PyObject*);
    return ((New)table[94])(array_type(), descr, rank, shape, strides, data, flags, nullptr);
  }
  // Steals the reference to base.
  int set_base(NdArray* array, PyObject* base) const { return ((int (*)(NdArray*, PyObject*))table[282])(array, base); }
};
