// Lending NumPy's own BLAS to compiled code.
#pragma once
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static void* numpy_library;
static void (*set_blas_threads)(int);
static int (*get_blas_threads)();

// The names under which builds of OpenBLAS with 64-bit integers export their routines.
static void* find_symbol(const char* family, const char* name) {
  static const char* const spellings[] = {"scipy_%s_%s64_", "%s_%s64_"};
  for (const char* spelling : spellings) {
    char symbol[96];
    snprintf(symbol, sizeof symbol, spelling, family, name);
    if (void* found = numpy_library ? dlsym(numpy_library, symbol) : nullptr) return found;
  }
  return nullptr;
}

static const char* const routine_names[] = {"dgemm", "sgemm", "zgemm", "cgemm", "dsyrk", "ssyrk"};
static void* routines[sizeof routine_names / sizeof *routine_names];

static void guard_claims_against_fork();

static void open_blas(const char* numpy_extension) {
  guard_claims_against_fork();
  numpy_library = dlopen(numpy_extension, RTLD_NOW | RTLD_NOLOAD);
  set_blas_threads = (void (*)(int))find_symbol("openblas", "set_num_threads");
  get_blas_threads = (int (*)())find_symbol("openblas", "get_num_threads");
  void** routine = routines;
  for (const char* name : routine_names) *routine++ = find_symbol("cblas", name);
}

static void* find_blas(const char* name) {
  void** routine = routines;
  for (const char* known : routine_names) {
    if (strcmp(known, name) == 0) return *routine;
    ++routine;
  }
  return nullptr;
}

// OpenBLAS has one thread count for the whole process, so the last user restores it.
static pthread_mutex_t claims_lock = PTHREAD_MUTEX_INITIALIZER;
static int claims, unclaimed_threads;

static void claim_cores() {
  if (!set_blas_threads || !get_blas_threads) return;
  pthread_mutex_lock(&claims_lock);
  if (claims++ == 0 && (unclaimed_threads = get_blas_threads()) > 1) set_blas_threads(1);
  pthread_mutex_unlock(&claims_lock);
}

static void return_cores() {
  if (!set_blas_threads || !get_blas_threads) return;
  pthread_mutex_lock(&claims_lock);
  if (--claims == 0 && unclaimed_threads > 1) set_blas_threads(unclaimed_threads);
  pthread_mutex_unlock(&claims_lock);
}

// The threads that hold claims do not exist in the child.
static void guard_claims_against_fork() {
  pthread_atfork([] { pthread_mutex_lock(&claims_lock); }, [] { pthread_mutex_unlock(&claims_lock); }, [] {
    if (claims && unclaimed_threads > 1) set_blas_threads(unclaimed_threads);
    claims = 0;
    pthread_mutex_unlock(&claims_lock);
  });
}
