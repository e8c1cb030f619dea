// printf and DumpTensor.
#pragma once
#include "global_memory.h"

namespace docc::npu {

// As on the device, a line names its core, and a core's output is cut off at 30 KB.
inline void emit(Core& core, const std::string& text) {
  if (text.empty() || (core.printed_bytes += text.size()) > 30 << 10) return;
  ::printf("[%s Block %ld/%ld] %s", run->launch.kind == CUBE ? "AIC" : "AIV", core.block, run->launch.blocks, text.c_str());
  fflush(stdout);
}

void print(const char* format, const Printed* values, int count, Site site) {
  const Call call(site);
  std::string text;
  int used = 0;
  for (const char* next = format; *next; ++next) {
    if (*next != '%' || *++next == '%') {
      text += *next;
      continue;
    }
    const size_t longs = strspn(next, "l");
    const char letter = *(next += longs);
    if (!letter || longs > 2 || !strchr(longs ? "diux" : "diuxfsp", letter)) fault("the device has only %%d, %%i, %%u, %%x, %%f, %%s and %%p, without widths");
    if (used == count) fault("the format needs more than %d values", count);
    const Printed& value = values[used++];
    const bool fits = letter == 'f' ? value.kind == Printed::REAL : letter == 's' ? value.kind == Printed::TEXT : letter == 'p' ? value.kind == Printed::ADDRESS : value.kind <= Printed::UNSIGNED;
    if (!fits) fault("value %d does not suit %%%c", used, letter);
    if (letter == 's') text += (const char*)value.address;
    else if (letter == 'f') text += formatted("%f", value.real);
    else text += formatted(letter == 'p' ? "0x%lx" : letter == 'x' ? "%lx" : letter == 'u' ? "%lu" : "%ld", value.integer);
  }
  if (used < count) fault("the format uses %d of %d values", used, count);
  emit(call.core, text);
}

void dump(Type type, const Local* local, const Global* global, uint32_t tag, int64_t count, Site site) {
  const Call call(site);
  const int size = size_of(type);
  const Operand operand = local ? Operand(call.core, *local, count * size, "tensor") : Operand();
  const char* bytes = local ? (const char*)operand.bytes : allocation_of(*global, {global->at, count * size}, size, "tensor").bytes_at(global->at);
  std::string text;
  for (int64_t i = 0; i < count; ++i) {
    const bool is_garbage = local && !all_zero(operand.garbage + i * size, size);
    text += (i ? ", " : "") + (is_garbage ? "garbage" : formatted(is_real(type) ? "%Lg" : "%.0Lf", exact_value(type, bytes + i * size)));
  }
  emit(call.core, formatted("DumpTensor %u: [", tag) + text + "]\n");
}

}  // namespace docc::npu
