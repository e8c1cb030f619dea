import numpy as np

import docc

CALLER = """
#include <stdio.h>
#include "scaled_sdfg.h"

int main(void) {
  double x[] = {1, 2, 3};
  docc_value arguments[] = {
      {.kind = DOCC_PYTHON, .dtype = DOCC_FLOAT64, .as.real = 2.5},
      {.kind = DOCC_ARRAY, .dtype = DOCC_FLOAT64, .as.data = x, .rank = 1,
       .shape = {3}, .strides = {sizeof(double)}}};
  docc_value results[scaled_sdfg_RESULT_CAPACITY];
  docc_error error;
  if (scaled_sdfg(arguments, results, &error, NULL) != DOCC_OK) return 1;
  for (int i = 0; i < results[0].shape[0]; ++i) printf("%g ", ((double*)results[0].as.data)[i]);
  docc_release(results[0].block);
  arguments[0].as.real = -1;
  if (scaled_sdfg(arguments, results, &error, NULL) != DOCC_RAISED) return 2;
  printf("%s %s", error.exception, error.message);
  return 0;
}
"""


def scaled(factor, x):
    if factor < 0:
        raise ValueError("negative factor")
    return factor * x


def test_c_program_calls_the_library_through_its_header(project):
    docc.program(scaled).compile(1.0, np.ones(3), output_folder=project.folder)
    source = project.write("main.c", CALLER)
    strict = ["-std=c11", "-Wall", "-Werror", "-pedantic"]
    project.run("gcc", *strict, source, "-L.", "-lscaled_sdfg", "-Wl,-rpath,$ORIGIN", "-o", "main")
    assert project.run("./main").stdout == "2.5 5 7.5 builtins:ValueError negative factor"


def test_source_keeps_the_user_s_names_and_lines(tmp_path):
    docc.program(scaled).compile(1.0, np.ones(3), output_folder=tmp_path)
    code = (tmp_path / "scaled_sdfg.cpp").read_text()
    assert f"// {scaled.__code__.co_firstlineno + 3}: return factor * x" in code
    assert "factor * x[i]" in code
    assert "#pragma omp parallel" in code and "#pragma omp simd" in code
    assert "#line" not in code


def test_names_that_mean_something_in_cpp():
    @docc.program(debug_build=True)
    def awkward(double, new, results, errno, α, main):
        int64_t = double + new
        return int64_t * results - errno + α * main

    assert awkward(1, 2, 3, 4, 5, 6) == 35
