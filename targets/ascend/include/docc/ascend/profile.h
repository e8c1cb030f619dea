// A profile's view of one launch. The host waits for it, so that its own clock can time it.
#pragma once
#include <docc/device/runtime.h>

namespace docc::ascend {

class ProfiledLaunch {
  profile::Recorder* const recorder = profile::current;
  const profile::DeviceSpan span{profile::kernel, device::thread().line};
  const int64_t begin = profile::now();
  // Those of this launch, by core.
  profile::List<int64_t> instructions;
  profile::Kind kind = profile::vector_core;

  void add(int core, const char* name, int64_t count, int64_t bytes) {
    if (instructions.grow(core + 1)) instructions[core] += count;
    profile::Pipe added{recorder->region(), kind, core, {}, count, bytes};
    __builtin_strncpy(added.name, name, sizeof added.name);
    for (int64_t i = recorder->pipes.count - 1; i >= 0; --i) {
      profile::Pipe& pipe = recorder->pipes[i];
      if (__builtin_memcmp(&pipe, &added, offsetof(profile::Pipe, instructions))) continue;
      pipe.instructions += count, pipe.bytes += bytes;
      return;
    }
    recorder->pipes.add(added);
  }

 public:
  explicit ProfiledLaunch(int64_t blocks) {
    span.count_grid(blocks, 0);
#ifdef DOCC_SIMULATED
    const auto note = [](void* self, bool is_cube, int core, const char* pipe, int64_t count, int64_t bytes) {
      ((ProfiledLaunch*)self)->kind = is_cube ? profile::cube_core : profile::vector_core;
      ((ProfiledLaunch*)self)->add(core, pipe, count, bytes);
    };
    if (recorder) npu::observe(note, this);
#endif
  }

  // The simulator runs its cores in turn and has no clock, so each spans the whole launch.
  ~ProfiledLaunch() {
#ifdef DOCC_SIMULATED
    npu::observe(nullptr, nullptr);
#endif
    const int64_t end = profile::now();
    if (!instructions.count || !recorder->has_room(end, instructions.count)) return;
    for (int64_t core = 0; core < instructions.count; ++core) {
      if (instructions[core]) recorder->add({kind, core, recorder->region(), begin, end, instructions[core]});
    }
  }

  void wait(const char* kernel, device::Place place = device::Place::here()) const { device::check(docc_device_wait(nullptr), kernel, place); }
};

}  // namespace docc::ascend
