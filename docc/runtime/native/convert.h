// Between Python objects and the values of the C interface.
#pragma once
#include <stdlib.h>
#include <string.h>

#include "docc/abi.h"
#include "python_abi.h"
#include "signals.h"

static NumPy numpy;
static Descr* descrs[DOCC_COMPLEX128 + 1];
static PyObject* memory_handler;

static PyObject* shared(PyObject* object) {
  Py_IncRef(object);
  return object;
}

static bool has_dtype(const NdArray* array, int dtype) {
  const Descr *have = array->descr, *want = descrs[dtype];
  constexpr int last_builtin_type = 23;
  constexpr char swapped = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '>' : '<';
  return have == want || (have->kind == want->kind && have->item_size == want->item_size &&
                          have->byte_order != swapped && have->type_number <= last_builtin_type);
}

static void read_array(NdArray* array, int dtype, docc_block* block, docc_value& value) {
  value.kind = DOCC_ARRAY;
  value.dtype = dtype;
  value.as.data = array->data;
  value.rank = array->rank;
  value.flags = array->flags & NPY_WRITEABLE ? DOCC_WRITEABLE : 0;
  value.block = block;
  for (int axis = 0; axis < array->rank; ++axis) {
    value.shape[axis] = array->shape[axis];
    value.strides[axis] = array->strides[axis];
  }
}

// The kind and dtype of the value are set, and the object has the type for them.
static bool read_scalar(PyObject* object, docc_value& value) {
  value.as.integer = 0;
  memset(value.as.bytes + 8, 0, 8);
  if (value.kind == DOCC_HANDLE) {
    value.as.data = object;
  } else if (value.kind == DOCC_PYTHON && value.dtype == DOCC_INT64) {
    int overflow;
    value.as.integer = PyLong_AsLongLongAndOverflow(object, &overflow);
    return !overflow;
  } else if (value.kind == DOCC_PYTHON && value.dtype == DOCC_BOOL) {
    value.as.bytes[0] = PyObject_IsTrue(object);
  } else if (value.dtype == DOCC_FLOAT64) {
    value.as.real = *(double*)(object + 1);
  } else {  // A complex or a NumPy scalar holds its value right after the object's header.
    memcpy(value.as.bytes, object + 1, descrs[value.dtype]->item_size);
  }
  return true;
}

// A block whose memory belongs to a Python object, its keeper.
static void release_keeper(docc_block* block) {
  with_gil([&] { Py_DecRef((PyObject*)block->keeper); });
  free(block);
}

static bool describes(const docc_value& value, const NdArray* array) {
  bool same = value.as.data == array->data && value.rank == array->rank && has_dtype(array, value.dtype);
  for (int axis = 0; same && axis < value.rank; ++axis) {
    same = value.shape[axis] == array->shape[axis] && (value.shape[axis] <= 1 || value.strides[axis] == array->strides[axis]);
  }
  return same;
}

static NdArray* new_view(const docc_value& value) {
  const int flags = value.flags & DOCC_WRITEABLE ? NPY_WRITEABLE : 0;
  return numpy.new_array((Descr*)shared(descrs[value.dtype]), value.rank, value.shape, value.strides, value.as.data, flags);
}

// Gives the memory of one of our blocks to NumPy: to the array of this value, if that is all of it.
static bool hand_to_numpy(const docc_value& value) {
  docc_block* block = value.block;
  NdArray* owner = nullptr;
  if (value.flags == (DOCC_WHOLE | DOCC_WRITEABLE) && value.as.data == block->memory) owner = new_view(value);
  if (owner && !(owner->flags & NPY_CONTIGUOUS) && value.rank < 3) {
    Py_DecRef(owner);
    owner = nullptr;
  }
  if (!owner) {
    const int64_t size = block->bytes / descrs[value.dtype]->item_size;
    owner = numpy.new_array((Descr*)shared(descrs[value.dtype]), 1, &size, nullptr, block->memory, NPY_WRITEABLE);
  }
  if (!owner) return false;
  owner->flags |= NPY_OWNDATA;
  owner->memory_handler = shared(memory_handler);
  block->keeper = owner;
  block->release = release_keeper;
  return true;
}

static PyObject* array_to_python(const docc_value& value) {
  if (!value.block->keeper && !hand_to_numpy(value)) return nullptr;
  NdArray* keeper = (NdArray*)value.block->keeper;
  if (value.flags & DOCC_WHOLE && describes(value, keeper)) return shared(keeper);
  NdArray* view = new_view(value);
  if (view && numpy.set_base(view, shared(keeper))) {
    Py_DecRef(view);
    return nullptr;
  }
  return view;
}

static PyObject* items_to_python(docc_value*& next, int64_t count, PyObject* overload);

// Consumes a value, with its items and its references. `overload` decodes literals.
static PyObject* to_python(docc_value*& next, PyObject* overload) {
  const docc_value& value = *next++;
  switch (value.kind) {
    case DOCC_NONE:
      return shared(&_Py_NoneStruct);
    case DOCC_HANDLE:
      return shared((PyObject*)value.as.data);
    case DOCC_LITERAL:
      return PyObject_CallMethod(overload, "literal", "s", value.as.text);
    case DOCC_NUMPY:
      return numpy.scalar(value.as.bytes, descrs[value.dtype]);
    case DOCC_PYTHON:
      if (value.dtype == DOCC_BOOL) return PyBool_FromLong(value.as.bytes[0]);
      if (value.dtype == DOCC_INT64) return PyLong_FromLongLong(value.as.integer);
      if (value.dtype == DOCC_FLOAT64) return PyFloat_FromDouble(value.as.real);
      return PyComplex_FromDoubles(value.as.real, ((const double*)value.as.bytes)[1]);
    case DOCC_ARRAY: {
      PyObject* array = array_to_python(value);
      docc_release(value.block);
      return array;
    }
  }
  PyObject* items = items_to_python(next, value.as.integer, overload);
  if (!items || value.kind == DOCC_TUPLE) return items;
  PyObject* result = nullptr;
  if (value.kind == DOCC_LIST) {
    result = PySequence_List(items);
  } else if (PyObject* arguments = PyTuple_GetSlice(items, 1, value.as.integer)) {
    result = PyObject_Call(PyTuple_GetItem(items, 0), arguments, nullptr);
    Py_DecRef(arguments);
  }
  Py_DecRef(items);
  return result;
}

static void discard(docc_value*& next) {
  const docc_value& value = *next++;
  if (value.kind == DOCC_ARRAY) docc_release(value.block);
  for (int64_t i = 0; value.kind >= DOCC_TUPLE && i < value.as.integer; ++i) discard(next);
}

static PyObject* items_to_python(docc_value*& next, int64_t count, PyObject* overload) {
  PyObject* items = PyTuple_New(count);
  for (int64_t i = 0; i < count; ++i) {
    if (!items) {
      discard(next);
    } else if (PyObject* item = to_python(next, overload)) {
      PyTuple_SetItem(items, i, item);
    } else {
      Py_DecRef(items);
      items = nullptr;
    }
  }
  return items;
}
