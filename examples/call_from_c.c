/* Calls the library that custom_target.py builds, with no Python. That file has the commands. */
#include <stdio.h>

#include "normalise_sdfg.h"

static void show(double* x, int64_t length) {
  double a[2][3] = {{1, 0, 2}, {0, 1, 3}};
  const int64_t item = sizeof(double);
  const docc_value arguments[] = {
      {.kind = DOCC_ARRAY, .dtype = DOCC_FLOAT64, .as.data = a, .rank = 2,
       .shape = {2, 3}, .strides = {3 * item, item}},
      {.kind = DOCC_ARRAY, .dtype = DOCC_FLOAT64, .as.data = x, .rank = 1,
       .shape = {length}, .strides = {item}}};
  docc_value results[normalise_sdfg_RESULT_CAPACITY];
  docc_error error;
  if (normalise_sdfg(arguments, results, &error, NULL) != DOCC_OK) {
    printf("%s at line %d\n", error.exception, error.line);
    return;
  }
  const double* y = results[0].as.data;
  printf("%g %g\n", y[0], y[1]);
  docc_release(results[0].block);
}

int main(void) {
  show((double[]){1, 1, 1}, 3);
  show((double[]){0, 0, 0}, 3);
  show((double[]){1, 1}, 2);
  return 0;
}
