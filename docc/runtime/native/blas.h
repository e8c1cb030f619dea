// Lending NumPy's own BLAS to compiled code.
#pragma once
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static void* numpy_library;
static void (*set_blas_threads)(int);
static int (*get_blas_threads)();

// Builds of OpenBLAS with 64-bit integers add a suffix to each name, and NumPy's own a prefix.
static void* find_symbol(const char* name) {
  static const char* const spellings[] = {"scipy_%s64_", "%s64_"};
  for (const char* spelling : spellings) {
    char symbol[96];
    snprintf(symbol, sizeof symbol, spelling, name);
    if (void* found = numpy_library ? dlsym(numpy_library, symbol) : nullptr) return found;
  }
  return nullptr;
}

static struct {
  const char *name, *symbol;
  void* address = nullptr;
} routines[] = {{"dgemm", "cblas_dgemm"}, {"sgemm", "cblas_sgemm"}, {"zgemm", "cblas_zgemm"}, {"cgemm", "cblas_cgemm"},
                {"dsyrk", "cblas_dsyrk"}, {"ssyrk", "cblas_ssyrk"}, {"dpotrf", "dpotrf_"}};

static void guard_claims_against_fork();

static void open_blas(const char* numpy_extension) {
  guard_claims_against_fork();
  numpy_library = dlopen(numpy_extension, RTLD_NOW | RTLD_NOLOAD);
  set_blas_threads = (void (*)(int))find_symbol("openblas_set_num_threads");
  get_blas_threads = (int (*)())find_symbol("openblas_get_num_threads");
  for (auto& routine : routines) routine.address = find_symbol(routine.symbol);
}

static void* find_blas(const char* name) {
  for (const auto& routine : routines) {
    if (strcmp(routine.name, name) == 0) return routine.address;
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
