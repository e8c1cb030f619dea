// The runtime library of real NPUs, built once for each cache.
#include "vendor.h"
