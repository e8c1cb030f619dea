// Matching arguments against a plan, the encoding of a signature that plans.py writes.
#pragma once
#include "convert.h"

enum Pattern { ARRAY, SCALAR, SAME_OBJECT, EQUAL_OBJECT, ANY_OF_TYPE, ITEMS, ATTRIBUTES, ENTRIES, FOREIGN_ARRAY, SHAPED_ARRAY, BY_ADDRESS, MET_BEFORE };
enum Holder { NAMESPACE, CELL, OBJECT, NOT_IN_NAMESPACE, DEFINITION };
enum Restriction { ANY, NOT_NEGATIVE, NEGATIVE, FIXED };
enum Layout { DENSE, ROWS, STRIDED, PACKED };

// `array_spec` in specs.py must agree with this.
static bool layout_matches(const NdArray* array, int64_t ones, int64_t layout, const int64_t* order, int64_t& size) {
  const ptrdiff_t item = array->descr->item_size, *shape = array->shape, *strides = array->strides;
  int moving[DOCC_MAX_RANK], count = 0;
  bool sorts = true, aligned = array->flags & NPY_ALIGNED;
  size = 1;
  for (int axis = 0; axis < array->rank; ++axis) {
    if ((shape[axis] == 1) != (ones >> axis & 1) || shape[axis] > int64_t(1) << 56) return false;
    size *= shape[axis];
    if (shape[axis] == 1) continue;
    moving[count++] = axis;
    sorts &= strides[axis] != 0;
    aligned &= (strides[axis] & (item - 1)) == 0;
  }
  for (int i = 1; size && sorts && i < count; ++i) {
    for (int j = i; j > 0 && labs(strides[moving[j]]) > labs(strides[moving[j - 1]]); --j) {
      const int faster = moving[j - 1];
      moving[j - 1] = moving[j];
      moving[j] = faster;
    }
  }
  int found = DENSE;
  ptrdiff_t step = item;
  for (int i = count - 1; i >= 0; step *= shape[moving[i--]]) {
    if (moving[i] != order[array->rank - count + i]) return false;
    if (strides[moving[i]] != step) found = strides[moving[count - 1]] == item ? ROWS : STRIDED;
  }
  return layout == (!size ? DENSE : aligned ? found : PACKED);
}

struct Matcher {
  const int64_t* code;
  docc_value* next;
  docc_block* next_block;
  // References to what was looked up, which another thread could otherwise free during the call.
  PyObject** next_held;
  const docc_value* first;
  int64_t largest = 0;
  bool raised = false;

  PyObject* object() { return (PyObject*)*code++; }

  bool match_found(PyObject* found) {
    if (!found) {
      PyErr_Clear();
      return false;
    }
    return match(*next_held++ = found);
  }

  bool match_definition(PyObject* function, PyObject* expected_code) {
    return PyFunction_GetCode(function) == expected_code && PyFunction_GetDefaults(function) == object() &&
           PyFunction_GetKwDefaults(function) == object();
  }

  bool match_capture() {
    const int64_t kind = *code++;
    PyObject *holder = object(), *name = object();
    if (kind == DEFINITION) return match_definition(holder, name);
    if (kind == CELL) return match_found(PyCell_Get(holder));
    if (kind == OBJECT) return match_found(PyObject_GetAttr(holder, name));
    PyObject* found = PyDict_GetItem(holder, name);
    if (kind == NOT_IN_NAMESPACE) return !found;
    return found && (*code == SAME_OBJECT ? match(found) : match_found(shared(found)));
  }

  bool match_array(NdArray* array) {
    const int64_t dtype = code[0], rank = code[1], ones = code[2], layout = code[3], *order = code + 4;
    code += 4 + rank;
    int64_t size;
    if (array->rank != rank || !has_dtype(array, dtype) || !layout_matches(array, ones, layout, order, size)) return false;
    if (size > largest) largest = size;
    *next_block = {1, nullptr, 0, array, nullptr};
    read_array(array, dtype, next_block++, *next++);
    return true;
  }

  bool match_shape(const NdArray* array) {
    if (array->rank != *code++) return false;
    for (int axis = 0; axis < array->rank; ++axis) {
      if (array->shape[axis] != *code++) return false;
    }
    return true;
  }

  // Another library's array. Viewing it runs Python code, in which a signal's handler may raise.
  bool match_foreign_array(PyObject* value) {
    PyObject* array = PyObject_Vectorcall(object(), &value, 1, nullptr);
    raised = !array;
    return array && match_found(array);
  }

  bool match_scalar(PyObject* value) {
    next->kind = code[0];
    next->dtype = code[1];
    const int64_t restriction = code[2], *fixed = code + 3;
    code += 5;
    if (!read_scalar(value, *next)) return false;
    if (restriction == FIXED) return memcmp(next->as.bytes, fixed, 16) == 0;
    const bool negative = next++->as.integer < 0;
    return restriction == ANY || negative == (restriction == NEGATIVE);
  }

  // A dict, whose keys must come in the same order.
  bool match_entries(PyObject* dict, int64_t count) {
    PyObject *key, *item;
    for (ptrdiff_t place = 0; count--;) {
      if (!PyDict_Next(dict, &place, &key, &item) || !equal(key, object()) || !match_found(shared(item))) return false;
    }
    return true;
  }

  bool match_inherited(PyObject* value) {
    int64_t count = *code++;
    if (!count) return true;
    PyObject* own = PyObject_GenericGetDict(value, nullptr);
    if (!own) return match_found(nullptr);
    while (count && !PyDict_GetItem(own, object())) --count;
    Py_DecRef(own);
    return !count;
  }

  // Compiled code changes such a container, and takes it to be none of the others.
  bool match_address(PyObject* value) {
    for (const docc_value* other = first; other != next; ++other) {
      if (other->kind == DOCC_HANDLE && other->as.data == value) return false;
    }
    next->kind = DOCC_HANDLE;
    return read_scalar(value, *next++);
  }

  static bool equal(PyObject* value, PyObject* expected) {
    return value->type == expected->type && PyObject_RichCompareBool(value, expected, Py_EQ) == 1;
  }

  bool match(PyObject* value) {
    const int64_t pattern = *code++;
    PyObject* expected = object();
    if (pattern == SAME_OBJECT) return value == expected;
    if (pattern == EQUAL_OBJECT) return equal(value, expected);
    if (value->type != expected) return false;
    if (pattern == ARRAY) return match_array((NdArray*)value);
    if (pattern == SCALAR) return match_scalar(value);
    if (pattern == ANY_OF_TYPE) return true;
    if (pattern == FOREIGN_ARRAY) return match_foreign_array(value);
    if (pattern == SHAPED_ARRAY) return match_shape((NdArray*)value) && match(value);
    if (pattern == BY_ADDRESS) return match_address(value) && match(value);
    if (pattern == MET_BEFORE) return first[*code++].as.data == value;
    int64_t count = *code++;
    if (pattern != ATTRIBUTES && PyObject_Size(value) != count) return false;
    if (pattern == ENTRIES) return match_entries(value, count) && match_inherited(value);
    while (count--) {
      PyObject* key = object();
      if (!match_found(pattern == ITEMS ? PyObject_GetItem(value, key) : PyObject_GetAttr(value, key))) return false;
    }
    return match_inherited(value);
  }
};
