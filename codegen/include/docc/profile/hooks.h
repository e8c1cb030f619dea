// What the runtime does for a profile is left out of a library that takes none.
#pragma once
#ifdef DOCC_PROFILE
#include "recorder.h"
#define DOCC_PROFILED(...) __VA_ARGS__
#else
#define DOCC_PROFILED(...)
#endif
