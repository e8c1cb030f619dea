// A core's accesses to global memory: copies, the scalar cache, and conflicts within and between cores.
#pragma once
#include "buffers.h"
#include "numbers.h"

namespace docc::npu {

inline Allocation& allocation_of(const Global& tensor, const Span& span, int alignment, const char* role) {
  if (!tensor.at) fault("the %s is a GlobalTensor that has no buffer", role);
  const int64_t extent = span.end() - span.start;
  Allocation* allocation = run->device.holding(span.start, extent);
  if (!allocation) fault("the %s is %ld bytes %s", role, extent, run->device.memory.describe(span.start).c_str());
  if (tensor.end && span.end() > tensor.end) fault("the %s ends %td bytes after the size that SetGlobalBuffer was given", role, span.end() - tensor.end);
  if (uintptr_t(span.start) % alignment) fault("the %s is not aligned to its element", role);
  allocation->last_launch = run->device.launches;
  return *allocation;
}

inline bool overlap(const Span& a, const Span& b) {
  if (a.end() <= b.start || b.end() <= a.start) return false;
  if (b.rows > 1 && b.rows < a.rows) return overlap(b, a);
  for (int64_t row = 0; row < a.rows; ++row) {
    const int64_t start = a.start + row * a.pitch - b.start;
    // The first row of b that ends after this one starts.
    const int64_t next = start < b.bytes ? 0 : b.pitch ? (start - b.bytes) / b.pitch + 1 : b.rows;
    if (next < b.rows && next * b.pitch < start + a.bytes) return true;
  }
  return false;
}

// Demands that the running instruction comes after this core's conflicting ones.
inline void order(Core& core, const Span& span, Use use) {
  for (int pipe = 0; pipe < PIPES; ++pipe) {
    for (const bool wrote : {true, false}) {
      const auto& earlier = core.transfers[pipe][wrote];
      if (!wrote && use == READ) continue;
      for (auto other = earlier.rbegin(); other != earlier.rend() && other->number > core.known[core.running][pipe]; ++other) {
        if (!races(core, Pipe(pipe), other->number) || !overlap(span, other->span)) continue;
        char what[64];
        snprintf(what, sizeof what, "the global memory of line %d", other->line);
        unordered(core, use != READ, what, Pipe(pipe), wrote);
      }
    }
  }
}

inline void visit(Core& core, Allocation& allocation, const Span& span, Use use) {
  if (use != READ) allocation.last_written = run->device.launches;
  std::vector<Visit>& visits = run->visits;
  for (int64_t row = 0; row < span.rows; ++row) {
    char* start = span.start + row * span.pitch;
    Visit* last = visits.empty() ? nullptr : &visits.back();
    if (last && last->end == start && last->block == core.block && last->use == use && last->line == core.site.line) last->end += span.bytes;
    else visits.push_back({start, start + span.bytes, &allocation, int32_t(core.block), core.site.line, use});
  }
}

// An access that passes by the scalar cache.
inline void transfer(Core& core, Allocation& allocation, const Span& span, Use use) {
  for (auto line = core.cache.upper_bound(span.start - line_bytes); line != core.cache.end() && line->first < span.end(); ++line) {
    if (line->second.dirty && overlap({line->first, line_bytes}, span)) fault("the scalar cache holds a write to this memory; it needs DataCacheCleanAndInvalid");
  }
  order(core, span, use);
  core.transfers[core.running][use != READ].push_back({span, core.issued[core.running], core.site.line});
  visit(core, allocation, span, use);
}

// Tells of two blocks that have touched the same bytes since the last SyncAll, in ways that conflict.
inline std::string conflict_between_blocks(Run& run) {
  constexpr const char* verbs[] = {"reads", "writes", "atomically updates", "writes back the cache line of"};
  constexpr bool conflicts[USES][USES] = {{0, 1, 1, 0}, {1, 1, 1, 1}, {1, 1, 0, 1}, {0, 1, 1, 1}};
  std::vector<Visit> visits;
  for (const Visit& visit : run.visits) {
    if (visit.allocation->last_written == run.device.launches) visits.push_back(visit);
  }
  run.visits.clear();
  std::sort(visits.begin(), visits.end(), [](const Visit& a, const Visit& b) { return a.start < b.start; });
  // For each use, the visit that reaches furthest, and the furthest by any other block.
  const Visit* furthest[USES][2] = {};
  for (const Visit& visit : visits) {
    for (int use = 0; use < USES; ++use) {
      for (const Visit* other : furthest[use]) {
        if (!other || !conflicts[use][visit.use] || other->block == visit.block || other->end <= visit.start) continue;
        return formatted("block %d %s byte %td of a buffer of %ld bytes at line %d, and block %d %s it at line %d", visit.block, verbs[visit.use],
                         visit.start - visit.allocation->address, visit.allocation->size, visit.line, other->block, verbs[use], other->line);
      }
    }
    auto& [first, second] = furthest[visit.use];
    if (!first || visit.end > first->end) {
      if (first && first->block != visit.block) second = first;
      first = &visit;
    } else if (visit.block != first->block && (!second || visit.end > second->end)) {
      second = &visit;
    }
  }
  return "";
}

inline void within(const char* name, int64_t value, int64_t most) {
  if (value < 0 || value > most) fault("%s is %ld, and must be 0 to %ld", name, value, most);
}

inline void check_blocks(int64_t rows, int64_t bytes) {
  within("blockCount", rows, 4095);
  if (bytes % block_bytes) fault("%ld bytes are no multiple of 32, and the device would drop the rest", bytes);
}

// The two ends of a copy.
struct Copy {
  Span span;
  int64_t row_bytes, pitch;  // in the Unified Buffer
  Operand local;
  Allocation* allocation = nullptr;  // null if there is nothing to copy

  Copy(Core& core, const Local& tensor, const Global& global, const Rows& rows, bool loads) {
    const int element = size_of(rows.type);
    check_blocks(rows.count, rows.padded ? 0 : rows.bytes);
    within("blockLen", rows.bytes, 2097151);
    if (rows.bytes % element) fault("blockLen is %ld, which is no multiple of the element's %d bytes", rows.bytes, element);
    within("the padding in bytes", std::max(rows.left, rows.right), block_bytes);
    if (is_a5()) within("the gap in the Unified Buffer", rows.local_gap, 65535), within("the gap in global memory", rows.global_gap, (int64_t(1) << 40) - 1);
    if (rows.filler && element == 8 && !all_zero((const uint8_t*)rows.filler, 8)) fault("the padding of an 8-byte type must be 0");
    if (!rows.count || !rows.bytes) return;

    row_bytes = rounded_up(rows.left + rows.bytes + rows.right, block_bytes);
    pitch = row_bytes + rows.local_gap * block_bytes;
    local = Operand(core, tensor, (rows.count - 1) * pitch + row_bytes, loads ? "destination" : "source");
    const bool bound = core.queues[core.buffers[tensor.buffer].queue].consumer == MTE3;
    const bool listed = local.position == VECCALC ? loads && is_a5() : rows.padded || (loads ? local.position == VECIN : local.position == VECOUT || bound);
    if (!listed) fault("this chip has no such copy %s %s", loads ? "from GM to" : "to GM from", position_names[local.position]);
    span = {global.at, rows.bytes, rows.count, rows.bytes + rows.global_gap};
    allocation = &allocation_of(global, span, rows.padded ? 1 : element, loads ? "source" : "destination");
    issue(core, loads ? MTE2 : MTE3, rows.count * rows.bytes, allocation, &span);
  }
};

void load(const Local& to, const Global& from, const Rows& rows, Site site) {
  const Call call(site);
  const Copy copy(call.core, to, from, rows, true);
  if (!copy.allocation) return;
  transfer(call.core, *copy.allocation, copy.span, READ);
  const char* source = copy.allocation->bytes_at(from.at);
  const bool fills = rows.filler && rows.left + rows.right;
  for (int64_t row = 0, at = 0; row < rows.count; ++row, at += copy.pitch) {
    touch(call.core, copy.local.at + at, copy.row_bytes, true);
    for (int64_t i = 0; fills && i < copy.row_bytes; i += size_of(rows.type)) memcpy(copy.local.bytes + at + i, rows.filler, size_of(rows.type));
    memset(copy.local.garbage + at, fills ? 0 : 0xff, copy.row_bytes);
    memcpy(copy.local.bytes + at + rows.left, source + row * copy.span.pitch, rows.bytes);
    memset(copy.local.garbage + at + rows.left, 0, rows.bytes);
  }
}

// Writes elements as the core's atomic mode says.
inline void deposit(Atomic mode, Type type, char* to, const void* from, int64_t bytes) {
  if (mode == PLAIN) return void(memcpy(to, from, bytes));
  const Op op = mode == ATOMIC_ADD ? Op::Add : mode == ATOMIC_MAX ? Op::Max : Op::Min;
  in_domain(type, [&](auto wide) {
    for (int64_t i = 0; i < bytes; i += size_of(type)) {
      wide = combined(op, type, value_at<decltype(wide)>(type, to + i), value_at<decltype(wide)>(type, (const char*)from + i));
      narrow_to(type, &wide, to + i, 1);
    }
  });
}

void store(const Global& to, const Local& from, const Rows& rows, Site site) {
  const Call call(site);
  Core& core = call.core;
  const Copy copy(core, from, to, rows, false);
  if (!copy.allocation) return;
  if (core.atomic && core.atomic_type != rows.type) fault("the atomic mode was set for another type");
  transfer(core, *copy.allocation, copy.span, core.atomic ? ATOMIC_UPDATE : WRITE);
  char* destination = copy.allocation->bytes_at(to.at);
  for (int64_t row = 0, at = 0; row < rows.count; ++row, at += copy.pitch) {
    touch(core, copy.local.at + at, copy.row_bytes, false);
    if (const uint8_t* garbage = copy.local.garbage + at; !all_zero(garbage, rows.bytes)) {
      int64_t first = 0;
      while (!garbage[first]) ++first;
      fault("garbage reaches global memory, from element %ld of row %ld", first / size_of(rows.type), row);
    }
    deposit(core.atomic, rows.type, destination + row * copy.span.pitch, copy.local.bytes + at, rows.bytes);
  }
}

void move(const Local& to, const Local& from, int64_t rows, int64_t bytes, int64_t from_gap, int64_t to_gap, Site site) {
  const Call call(site);
  check_blocks(rows, bytes);
  if (!rows || !bytes) return;
  const int64_t to_pitch = bytes + to_gap * block_bytes, from_pitch = bytes + from_gap * block_bytes;
  const Operand destination(call.core, to, (rows - 1) * to_pitch + bytes, "destination"), source(call.core, from, (rows - 1) * from_pitch + bytes, "source");
  if (overlap({(char*)destination.bytes, bytes, rows, to_pitch}, {(char*)source.bytes, bytes, rows, from_pitch})) fault("the destination overlaps the source");
  issue(call.core, V, rows * bytes);
  for (int64_t row = 0; row < rows; ++row) {
    touch(call.core, destination.at + row * to_pitch, bytes, true);
    touch(call.core, source.at + row * from_pitch, bytes, false);
    memcpy(destination.bytes + row * to_pitch, source.bytes + row * from_pitch, bytes);
    memcpy(destination.garbage + row * to_pitch, source.garbage + row * from_pitch, bytes);
  }
}

void set_atomic(Atomic mode, Type type, Site site) {
  const Call call(site);
  call.core.atomic = mode, call.core.atomic_type = type;
  trace(call.core, "S");
}

inline char* line_of(const char* address) { return (char*)(uintptr_t(address) / line_bytes * line_bytes); }

inline Span span_of(char* start, const CacheLine& line) { return {start, std::min<int64_t>(line_bytes, line.allocation->address + line.allocation->size - start)}; }

// Whether memory has changed under any of these bytes of a line that the core has not itself written.
inline bool is_stale(char* start, const CacheLine& line, int from, int to) {
  const char* actual = line.allocation->bytes_at(start);
  for (int i = from; i < to; ++i) {
    if (!(line.dirty >> i & 1) && line.bytes[i] != actual[i]) return true;
  }
  return false;
}

void global_value(const Global& element, void* value, int bytes, bool write, Site site) {
  const Call call(site);
  Core& core = call.core;
  const Span span = {element.at, bytes};
  Allocation& allocation = allocation_of(element, span, bytes, "element");
  issue(core, S, bytes, &allocation, &span);
  order(core, span, write ? WRITE : READ);
  visit(core, allocation, span, write ? WRITE : READ);
  char* start = line_of(element.at);
  const auto [entry, missed] = core.cache.try_emplace(start, CacheLine{&allocation});
  CacheLine& line = entry->second;
  if (missed) memcpy(line.bytes, allocation.bytes_at(start), span_of(start, line).bytes);
  const int offset = element.at - start;
  if (write) memcpy(line.bytes + offset, value, bytes), line.dirty |= ((uint64_t(1) << bytes) - 1) << offset;
  else if (is_stale(start, line, offset, offset + bytes)) fault("the scalar cache holds an old value; it needs DataCacheCleanAndInvalid");
  else memcpy(value, line.bytes + offset, bytes);
}

void clean_cache(const Global* place, Site site) {
  const Call call(site);
  Core& core = call.core;
  issue(core, S, 0);
  const auto first = place ? core.cache.lower_bound(line_of(place->at)) : core.cache.begin();
  const auto last = place ? core.cache.upper_bound(line_of(place->at)) : core.cache.end();
  for (auto entry = first; entry != last; ++entry) {
    const auto& [start, line] = *entry;
    if (!line.dirty) continue;
    const Span span = span_of(start, line);
    if (is_stale(start, line, 0, span.bytes)) fault("the cache line would be written back over newer data");
    order(core, span, WRITE);
    core.transfers[S][true].push_back({span, core.issued[S], site.line});
    visit(core, *line.allocation, span, WRITE_BACK);
    memcpy(line.allocation->bytes_at(start), line.bytes, span.bytes);
  }
  core.cache.erase(first, last);
}

inline void demand_clean_cache(const Core& core) {
  for (const auto& [start, line] : core.cache) {
    if (line.dirty) fault("a scalar write is still in the cache; it needs DataCacheCleanAndInvalid");
  }
}

}  // namespace docc::npu
