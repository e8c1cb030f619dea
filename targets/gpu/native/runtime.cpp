// The runtime library of real GPUs, built once for each cache by nvcc or hipcc.
#include "vendor.h"
