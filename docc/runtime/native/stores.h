// Assignments to the members of the caller's objects. Only the last one to each member is carried
// out, when the call ends, so that a loop of them needs no GIL.
#pragma once
#include "convert.h"

class Stores {
  // The values are the member's number, the object, the key, and what is assigned.
  struct Store {
    Store* next;
    docc_value* values;
    size_t capacity;
  };
  Store* first = nullptr;

  static size_t count_of(const docc_value* values, int items) {
    size_t count = 0;
    for (int64_t left = items; left; --left, ++count) left += values[count].kind >= DOCC_TUPLE ? values[count].as.integer : 0;
    return count;
  }

  static void discard_all(docc_value* values) {
    for (int i = 0; i < arguments; ++i) discard(values);
  }

  static bool fails(docc_value* values, PyObject* overload) {
    PyObject* given = items_to_python(values, arguments, overload);
    PyObject* result = given ? PyObject_CallMethod(overload, "store", "N", given) : nullptr;
    Py_DecRef(result);
    return !result;
  }

 public:
  static constexpr int arguments = 4;

  static bool is_routine(const char* function) {
    constexpr char start[] = "[\"docc.callbacks:store\"";
    return !strncmp(function, start, sizeof start - 1);
  }

  // Takes over the references that the values hold. Returns false if there is no memory.
  bool defer(docc_value* values) {
    const size_t count = count_of(values, arguments);
    Store** place = &first;
    while (*place && (*place)->values->as.integer != values->as.integer) place = &(*place)->next;
    Store* store = *place;
    if (!store || store->capacity < count) {
      Store* larger = (Store*)malloc(sizeof(Store) + count * sizeof(docc_value));
      if (!larger) return discard_all(values), false;
      *larger = {store ? store->next : nullptr, (docc_value*)(larger + 1), count};
      *place = larger;
    }
    if (store) discard_all(store->values);
    if (store != *place) free(store);
    for (size_t i = 0; i < count; ++i) {
      docc_value& kept = (*place)->values[i];
      memcpy(&kept, values + i, offsetof(docc_value, shape));
      for (int axis = 0; kept.kind == DOCC_ARRAY && axis < kept.rank; ++axis) {
        kept.shape[axis] = values[i].shape[axis], kept.strides[axis] = values[i].strides[axis];
      }
    }
    return true;
  }

  // An exception that is under way survives, unless one of the stores raises.
  bool carry_out(PyObject* overload) {
    if (!first) return true;
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    bool failed = false;
    while (Store* store = first) {
      if (failed) discard_all(store->values);
      else failed = fails(store->values, overload);
      first = store->next;
      free(store);
    }
    if (failed) Py_DecRef(type), Py_DecRef(error), Py_DecRef(traceback);
    else PyErr_Restore(type, error, traceback);
    return !failed;
  }
};
