// The shared memory of one launch, which is poisoned before each block.
#pragma once
#include <device/native/guarded_memory.h>
#include <docc/sim/kernels.h>
#include <link.h>

extern "C" __attribute__((visibility("default"))) void* __tls_get_addr(unsigned long*);

namespace docc::sim {

constexpr size_t most_shared_bytes = 48 << 10;

class SharedMemory {
  // Room for the dynamic part, which is placed against the guard behind it.
  struct Room {
    static constexpr size_t bytes = 64 << 10, guard = 1 << 20;
    char* const end = (char*)mmap(nullptr, bytes + guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + bytes;

    Room() { mprotect(end - bytes, bytes, PROT_READ | PROT_WRITE); }
    ~Room() { munmap(end - bytes, bytes + guard); }
  };
  static inline thread_local Room room;

  // The static part is the thread-local data of the library that holds the kernel.
  char *begin = nullptr, *end = nullptr;
  std::string hosts_values;
  const size_t dynamic_bytes;

  struct Search { uintptr_t kernel; unsigned long module, bytes; };

  static int visit(dl_phdr_info* library, size_t, void* data) {
    Search& search = *(Search*)data;
    bool found = false;
    for (const auto* part = library->dlpi_phdr; part != library->dlpi_phdr + library->dlpi_phnum; ++part) {
      if (part->p_type == PT_LOAD) found |= search.kernel - library->dlpi_addr - part->p_vaddr < part->p_memsz;
      if (part->p_type == PT_TLS) search.bytes = part->p_memsz;
    }
    if (found) search.module = library->dlpi_tls_modid;
    return found;
  }

 public:
  char* const dynamic = room.end - (dynamic_bytes + 15) / 16 * 16;

  explicit SharedMemory(const Launch& launch) : dynamic_bytes(launch.shared_bytes) {
    Search search{uintptr_t(launch.kernel), 0, 0};
    dl_iterate_phdr(visit, &search);
    if (!search.module) return;
    unsigned long index[] = {search.module, 0};
    begin = (char*)__tls_get_addr(index);
    end = begin + search.bytes;
    hosts_values.assign(begin, end);
  }
  ~SharedMemory() { hosts_values.copy(begin, hosts_values.size()); }

  void reset() {
    poison(begin, end);
    poison(dynamic, room.end);
  }

  bool guards(const void* address) const { return size_t((const char*)address - room.end) < Room::guard; }

  // The library's data is that of all its kernels, so only what the last block wrote counts.
  bool overflowed() const {
    size_t used = dynamic_bytes;
    if (used + (end - begin) <= most_shared_bytes) return false;
    for (const char* at = first_written(begin, end); at < end; at = first_written(at + 4, end)) used += 4;
    return used > most_shared_bytes;
  }
};

}  // namespace docc::sim
