// The part of Ascend C that the simulator knows, written from the vendor's API reference.
// Types are checked here, at compile time; all else by the simulator's library, at run time.
#pragma once
#include <docc/npu/copies.h>
#include <docc/npu/queues.h>
#include <docc/npu/system.h>
#include <docc/npu/vector.h>
