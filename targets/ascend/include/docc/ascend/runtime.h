// Launches on an Ascend NPU. Include this before docc's other headers.
#pragma once
#include <acl/acl.h>
#include <kernel_operator.h>
//
#include <docc/device/runtime.h>

#include "abi.h"
#ifdef DOCC_PROFILE
#include "profile.h"
#endif

#ifdef DOCC_SIMULATED  // The chevrons are not C++.
#define DOCC_START(kernel, blocks, ...) docc::npu::launch(#kernel, blocks, docc_ascend_stream(), kernel, ##__VA_ARGS__)
#else
#define DOCC_START(kernel, blocks, ...) kernel<<<blocks, 0, docc_ascend_stream()>>>(__VA_ARGS__)
#endif

// Launches kernel(arguments...) on 1 to 65535 blocks.
#define DOCC_LAUNCH(kernel, blocks, ...)                                               \
  do {                                                                                 \
    DOCC_PROFILED(docc::ascend::ProfiledLaunch docc_launch(blocks);)                   \
    DOCC_START(kernel, blocks, ##__VA_ARGS__);                                         \
    docc::device::check(docc_ascend_launched(), #kernel, docc::device::Place::here()); \
    DOCC_PROFILED(docc_launch.wait(#kernel);)                                          \
  } while (false)

namespace docc::ascend {

inline int vector_cores(device::Place place = device::Place::here()) { return device::processors(place); }

inline int cube_cores(device::Place place = device::Place::here()) {
  int count;
  device::check(docc_ascend_cube_cores(&count), "a query", place);
  return count;
}

}  // namespace docc::ascend
