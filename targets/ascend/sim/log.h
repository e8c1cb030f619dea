// The log in DOCC_SIM_LOG_PATH: a line of JSON for each launch. log.py reads it.
#pragma once
#include <errno.h>
#include <sys/stat.h>
#include <time.h>

#include "state.h"

namespace docc::npu {

inline void add_item(std::string& list, const std::string& item) { (list += list.empty() ? "" : ",") += item; }

inline void trace(Core& core, const char* pipe, int64_t bytes = 0, const Allocation* allocation = nullptr, const Span* span = nullptr) {
  if (!run->logs) return;
  std::string item = formatted("[\"%s\",\"%s\",%d,%ld", pipe, core.site.name, core.site.line, bytes);
  if (span) item += formatted(",[%d,%td,%ld,%ld,%ld]", allocation->number, span->start - allocation->address, span->bytes, span->rows, span->pitch);
  add_item(core.record.trace, item + "]");
}

inline std::string quoted(const char* text) {
  std::string result = "\"";
  for (; *text; ++text) result += *text == '"' || *text == '\\' || (unsigned char)*text < ' ' ? formatted("\\u%04x", *text) : std::string(1, *text);
  return result + '"';
}

inline int cores_for(Kind kind) { return kind == CUBE ? chip.cube_cores : chip.vector_cores; }

inline std::string block_entry(const Core& core) {
  std::string pipes;
  for (int pipe = 0; pipe < PIPES; ++pipe) {
    add_item(pipes, formatted("\"%s\":[%ld,%ld]", pipe_names[pipe], core.record.pipes[pipe].instructions, core.record.pipes[pipe].bytes));
  }
  return formatted("{\"number\":%ld,\"core\":%ld,\"buffer_bytes\":%ld,\"pipes\":{%s},\"buffers\":[", core.block, core.block % cores_for(run->launch.kind), core.record.buffer_bytes, pipes.c_str()) +
         core.record.buffers + "],\"trace\":[" + core.record.trace + "]}";
}

// Gives why it failed, or nothing.
inline std::string write_log(std::string folder, const Launch& launch, int device, const std::string& blocks, const std::string& fault) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  for (size_t end = 1; end <= folder.size(); ++end) {
    if (end == folder.size() || folder[end] == '/') mkdir(folder.substr(0, end).c_str(), 0777);
  }
  timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  const std::string text =
      formatted("{\"format\":\"docc-ascend-log\",\"format_version\":1,\"time_ns\":%ld,\"chip\":\"%s\",\"device\":%d,\"kind\":\"%s\",\"kernel\":", now.tv_sec * 1'000'000'000 + now.tv_nsec, chip.name, device, launch.kind == CUBE ? "cube" : "vector") +
      quoted(launch.name) + ",\"fault\":" + quoted(fault.c_str()) + ",\"blocks\":[" + blocks + "]}\n";
  FILE* file = fopen((folder + formatted("/ascend-%d-%d.jsonl", chip.architecture, getpid())).c_str(), "ae");
  const bool written = file && fwrite(text.data(), 1, text.size(), file) == text.size();
  if (file && fclose(file) == 0 && written) return "";
  return formatted("the log cannot be written to %.300s, which DOCC_SIM_LOG_PATH names: %s", folder.c_str(), strerror(errno));
}

}  // namespace docc::npu
