// The vector pipe. Computing on garbage is allowed, and gives garbage.
#pragma once
#include "buffers.h"
#include "numbers.h"

namespace docc::npu {

constexpr int chunk = 256;

// Whether there is anything to do.
inline bool has_work(int64_t count) {
  if (count < 0) fault("the count is %ld", count);
  if (!count && is_a5()) fault("a count of 0 is not harmless on A5");
  return count;
}

inline Operand optional(Core& core, const Local* tensor, int64_t size, const char* role) { return tensor ? Operand(core, *tensor, size, role) : Operand(); }

inline void apart(const Operand& a, const Operand& b, const char* pair) {
  if (a.overlaps(b)) fault("%s must not overlap", pair);
}

inline void same_or_apart(const Operand& a, const Operand& b) {
  if (a.overlaps(b) && a.at != b.at) fault("two operands overlap in part");
}

inline void issue_vector(Core& core, std::initializer_list<Operand> written, std::initializer_list<Operand> read) {
  int64_t largest = written.begin()->size;
  for (const Operand& operand : read) largest = std::max(largest, operand.size);
  issue(core, V, largest);
  for (const Operand& operand : written) touch(core, operand.at, operand.size, true);
  for (const Operand& operand : read) touch(core, operand.at, operand.size, false);
}

inline bool spoilt(const Operand& operand, int64_t index, int size) { return operand && !all_zero(operand.garbage + index * size, size); }

// An element is garbage if either of its sources is.
inline void pass_garbage(const Operand& to, int to_size, const Operand& a, const Operand& b, int size, int64_t count) {
  if (all_zero(a.garbage, a.size) && all_zero(b.garbage, b.size)) return void(memset(to.garbage, 0, to.size));
  for (int64_t i = 0; i < count; ++i) memset(to.garbage + i * to_size, spoilt(a, i, size) || spoilt(b, i, size) ? 0xff : 0, to_size);
}

// A chunk of a source, or else of copies of the scalar.
template <class Wide>
struct Source {
  Type type;
  const uint8_t* bytes;
  Wide values[chunk];

  Source(Type type, const Operand& operand, const void* scalar) : type(type), bytes(operand.bytes) {
    if (!bytes) std::fill_n(values, chunk, scalar ? value_at<Wide>(type, scalar) : 0);
  }
  void read(int64_t first, int count) {
    if (bytes) widen(type, bytes + first * size_of(type), values, count);
  }
};

// The vendor documents these two by formulas, which cancel near zero.
inline double vendors_tanh(double x) {
  const float power = expf(2 * std::clamp(float(x), -20.0f, 20.0f));
  return (power - 1) / (power + 1);
}
inline double vendors_sinh(double x) { return float(exp(x) / 2) - float(exp(-x) / 2); }

struct Function {
  double (*value)(double);
  int float_scratch, half_scratch;  // the least that it accepts, in repeats
  double lowest = -INFINITY, highest = INFINITY;

  // Outside its documented range a function's result is not valid.
  bool accepts(Op op, double x) const { return !(x < lowest || x > highest || (op == Op::Atanh && fabs(x) <= 0.001)); }
};

inline const Function& function_of(Op op) {
  static const Function functions[] = {
      {vendors_tanh, 1, 4}, {sin, 3, 8, -65504, 65504}, {cos, 3, 8, -65504, 65504}, {tan, 4, 10, -65504, 65504}, {erf, 3, 8},
      {asin, 2, 6, -1, 1}, {acos, 2, 6, -1, 1}, {atan, 5, 12}, {vendors_sinh, 1, 4}, {cosh, 2, 6},
      {asinh, 3, 3, -65504, 65504}, {acosh, 1, 2, 1, 65504}, {atanh, 1, 4, -0.99, 0.99},
      {floor, 1, 2}, {ceil, 1, 2}, {nearbyint, 1, 2}, {trunc, 1, 2}, {[](double x) { return double((x > 0) - (x < 0)); }, 3, 3},
      {nullptr, 6, 16}, {nullptr, 1, 8}};
  return functions[int(op) - int(Op::Tanh)];
}

// The device's estimates are good to about three digits.
inline float coarse(float value) { return value != value ? value : bit_cast<float>(bit_cast<uint32_t>(value) & 0xffffc000); }

// Replaces x by the results. A result that is not defined is marked in `garbage`.
template <class Wide>
void apply(Op op, Type type, Wide* x, const Wide* y, int count, int64_t first, uint8_t* garbage) {
  const auto each = [&](auto formula) {
    for (int i = 0; i < count; ++i) x[i] = formula(i);
  };
  const auto undefined = [&](int i) { return memset(garbage + i * size_of(type), 0xff, size_of(type)), Wide(); };
  switch (op) {
    case Op::Add: return each([&](int i) { return x[i] + y[i]; });
    case Op::Sub: return each([&](int i) { return x[i] - y[i]; });
    case Op::Mul: return each([&](int i) { return x[i] * y[i]; });
    case Op::Max: return each([&](int i) { return larger(x[i], y[i]); });
    case Op::Min: return each([&](int i) { return smaller(x[i], y[i]); });
    case Op::Relu: return each([&](int i) { return larger(x[i], Wide()); });
    case Op::Neg: return each([&](int i) { return -x[i]; });
    case Op::Duplicate: return each([&](int i) { return y[i]; });
    case Op::Index: return each([&](int i) { return y[i] + Wide(first + i); });
    default: break;
  }
  if constexpr (std::is_integral_v<Wide>) {
    const auto quotient = [&](int i, Wide a, Wide b) { return !b ? undefined(i) : std::is_signed_v<Wide> && b == Wide(-1) ? -a : a / b; };
    switch (op) {
      case Op::And: return each([&](int i) { return x[i] & y[i]; });
      case Op::Or: return each([&](int i) { return x[i] | y[i]; });
      case Op::Not: return each([&](int i) { return ~x[i]; });
      case Op::ShiftLeft: return each([&](int i) { return y[i] > 63 ? 0 : Wide(uint64_t(x[i]) << y[i]); });
      case Op::ShiftRight: return each([&](int i) { return y[i] > 63 ? x[i] >> 63 >> 1 : x[i] >> y[i]; });
      case Op::Abs: return each([&](int i) { return x[i] < 0 ? -x[i] : x[i]; });
      case Op::Div: return each([&](int i) { return quotient(i, x[i], y[i]); });
      default: return each([&](int i) { return quotient(i, 1, x[i]); });
    }
  } else if constexpr (std::is_same_v<Wide, float>) {
    const float smallest = !is_a5() ? 0 : type == F16 ? 0x1p-14f : 0x1p-126f;
    const auto flushed = [&](float value) { return fabsf(value) < smallest ? copysignf(0, value) : value; };
    switch (op) {
      case Op::Abs: return each([&](int i) { return fabsf(x[i]); });
      case Op::Div: return each([&](int i) { return flushed(flushed(x[i]) / flushed(y[i])); });
      case Op::Exp: return each([&](int i) { return flushed(expf(x[i])); });
      case Op::Ln: return each([&](int i) { return logf(flushed(x[i])); });
      case Op::Sqrt: return each([&](int i) { return sqrtf(flushed(x[i])); });
      case Op::Rsqrt: return each([&](int i) { return coarse(1 / sqrtf(x[i])); });
      case Op::Reciprocal: return each([&](int i) { return coarse(1 / x[i]); });
      case Op::Power: return each([&](int i) { return powf(x[i], y[i]); });
      case Op::Fmod: return each([&](int i) { return x[i] - truncf(x[i] / y[i]) * y[i]; });  // as documented
      default: return each([&, function = function_of(op)](int i) { return function.accepts(op, x[i]) ? float(function.value(x[i])) : undefined(i); });
    }
  }
}

void compute(Op op, Type type, const Local& to, const Local* first, const Local* second, const void* scalar, const Local* scratch, int64_t count, Site site) {
  const Call call(site);
  Core& core = call.core;
  if (!has_work(count)) return;
  const int size = size_of(type);
  const Operand result(core, to, count * size, "destination");
  const Operand a = optional(core, first, count * size, "first source"), b = optional(core, second, count * size, "second source");
  if (op == Op::ShiftLeft || op == Op::ShiftRight) {
    const long double bits = exact_value(type, scalar);
    if (bits < 0 || (bits > 8 * size && !is_a5())) fault("this chip cannot shift by %.0Lf bits", bits);
  }
  Operand work;
  if (scratch) {
    const int least = repeat_bytes * (type == F16 ? function_of(op).half_scratch : function_of(op).float_scratch);
    work = Operand(core, *scratch, std::max<int64_t>(least, scratch->end - scratch->at), "scratch space");
    for (const Operand& source : {a, b}) apart(result, source, "the destination and a source");
    for (const Operand& other : {result, a, b}) apart(work, other, "the scratch space and an operand");
    memset(work.garbage, 0xff, work.size);
  }
  same_or_apart(result, a), same_or_apart(result, b);
  issue_vector(core, {result, work}, {a, b});

  if (op == Op::And || op == Op::Or || op == Op::Not) {  // Masks are combined bit by bit.
    for (int64_t i = 0; i < result.size; ++i) result.garbage[i] = a.garbage[i] | (b ? b.garbage[i] : 0);
  } else {
    pass_garbage(result, size, a, b, size, count);
  }
  in_domain(type, [&](auto wide) {
    Source<decltype(wide)> x(type, a, nullptr), y(type, b, scalar);
    for (int64_t done = 0; done < count; done += chunk) {
      const int length = std::min<int64_t>(chunk, count - done);
      x.read(done, length), y.read(done, length);
      apply(op, type, x.values, y.values, length, done, result.garbage + done * size);
      narrow_to(type, x.values, result.bytes + done * size, length);
    }
  });
}

void cast(Type to_type, Type from_type, const Local& to, const Local& from, Rounding mode, unsigned modes, int64_t count, Site site) {
  constexpr const char* names[] = {"NONE", "RINT", "FLOOR", "CEIL", "ROUND", "TRUNC", "ODD"};
  const Call call(site);
  if (!(modes >> mode & 1)) fault("this chip cannot cast between these types with CAST_%s", names[mode]);
  if (!has_work(count)) return;
  const int to_size = size_of(to_type), from_size = size_of(from_type);
  const Operand result(call.core, to, count * to_size, "destination"), source(call.core, from, count * from_size, "source");
  if (to_size > from_size) apart(result, source, "the two ends of a widening cast");
  same_or_apart(result, source);
  issue_vector(call.core, {result}, {source});
  pass_garbage(result, to_size, source, {}, from_size, count);
  if (from_type == F16 && to_type == F32) return widen(F16, source.bytes, (float*)result.bytes, count);
  if (from_type == F32 && to_type == F16 && mode <= RINT) return narrow_to(F16, (const float*)source.bytes, result.bytes, count);
  for (int64_t i = 0; i < count; ++i) convert(to_type, result.bytes + i * to_size, from_type, source.bytes + i * from_size, mode);
}

void compare(Relation relation, Type type, const Local& to, const Local& first, const Local* second, const void* scalar, int64_t count, Site site) {
  const Call call(site);
  Core& core = call.core;
  const int size = size_of(type);
  if (relation != EQ && ((type == I32 && !is_a5()) || (type == F64 && scalar))) fault("this chip has only EQ for this type");
  if (count * size % repeat_bytes) fault("%ld bytes are no multiple of 256, and the device would not compare the rest", count * size);
  if (!has_work(count)) return;
  const Operand mask(core, to, count / 8, "mask"), a(core, first, count * size, "first source"), b = optional(core, second, count * size, "second source");
  for (const Operand& source : {a, b}) apart(mask, source, "the mask and a source");
  issue_vector(core, {mask}, {a, b});
  memset(mask.bytes, 0, mask.size), memset(mask.garbage, 0, mask.size);
  if (!all_zero(a.garbage, a.size) || !all_zero(b.garbage, b.size)) {
    for (int64_t i = 0; i < count; ++i) mask.garbage[i / 8] |= (spoilt(a, i, size) || spoilt(b, i, size)) << i % 8;
  }
  in_domain(type, [&](auto wide) {
    Source<decltype(wide)> left(type, a, nullptr), right(type, b, scalar);
    for (int64_t done = 0; done < count; done += chunk) {
      const int length = std::min<int64_t>(chunk, count - done);
      left.read(done, length), right.read(done, length);
      for (int i = 0; i < length; ++i) {
        const auto x = left.values[i], y = right.values[i];
        const unsigned holding = (x < y) << LT | (x > y) << GT | (x == y) << EQ | (x <= y) << LE | (x >= y) << GE | (x != y) << NE;
        mask.bytes[(done + i) / 8] |= (holding >> relation & 1) << i % 8;
      }
    }
  });
}

void select(Type type, const Local& to, const Local& bits, const Local& first, const Local* second, const void* scalar, int64_t count, Site site) {
  const Call call(site);
  Core& core = call.core;
  if (!has_work(count)) return;
  const int size = size_of(type);
  const Operand result(core, to, count * size, "destination"), mask(core, bits, (count + 7) / 8, "mask");
  const Operand a(core, first, count * size, "first source"), b = optional(core, second, count * size, "second source");
  apart(result, mask, "the destination and the mask");
  same_or_apart(result, a), same_or_apart(result, b);
  issue_vector(core, {result}, {mask, a, b});
  for (int64_t i = 0; i < count; ++i) {
    const Operand& chosen = mask.bytes[i / 8] >> i % 8 & 1 ? a : b;
    const uint8_t doubt = mask.garbage[i / 8] >> i % 8 & 1 ? 0xff : 0;
    for (int64_t byte = 0, at = i * size; byte < size; ++byte, ++at) {
      result.bytes[at] = chosen ? chosen.bytes[at] : ((const uint8_t*)scalar)[byte];
      result.garbage[at] = doubt | (chosen ? chosen.garbage[at] : 0);
    }
  }
}

void gather(Type type, const Local& to, const Local& from, const Local& byte_offsets, int64_t base, int64_t count, Site site) {
  const Call call(site);
  Core& core = call.core;
  if (!has_work(count)) return;
  const int size = size_of(type);
  const Operand result(core, to, count * size, "destination"), offsets(core, byte_offsets, count * 4, "tensor of offsets");
  if (!all_zero(offsets.garbage, offsets.size)) fault("an offset is garbage");
  const uint32_t* const places = (const uint32_t*)offsets.bytes;
  const int64_t last = *std::max_element(places, places + count);
  if (is_a5() && size < 4 && last >= size << 16) fault("an offset of %ld is too large for this type", last);
  const Operand source(core, from, base + last + size, "source");
  apart(result, source, "the destination and the source"), apart(result, offsets, "the destination and the offsets");
  issue_vector(core, {result}, {offsets});
  for (int64_t i = 0; i < count; ++i) {
    if ((base | places[i]) % size) fault("offset %ld is not a multiple of the element's %d bytes", i, size);
    touch(core, source.at + base + places[i], size, false);
    memcpy(result.bytes + i * size, source.bytes + base + places[i], size);
    memcpy(result.garbage + i * size, source.garbage + base + places[i], size);
  }
}

// Each repeat takes eight elements, and fills a block with each.
void spread(Type type, const Local& to, const Local& from, int repeats, int block_stride, int repeat_stride, Site site) {
  const Call call(site);
  Core& core = call.core;
  if (!block_stride) fault("dstBlkStride must not be 0");
  if (!has_work(repeats)) return;
  const int size = size_of(type);
  const auto place = [&](int64_t i) { return (i / 8 * repeat_stride + i % 8 * block_stride) * block_bytes; };
  const Operand result(core, to, place(8 * repeats - 1) + block_bytes, "destination"), source(core, from, 8 * repeats * size, "source");
  apart(result, source, "the destination and the source");
  issue(core, V, repeats * repeat_bytes);
  touch(core, source.at, source.size, false);
  for (int i = 0; i < 8 * repeats; ++i) {
    touch(core, result.at + place(i), block_bytes, true);
    for (int byte = 0; byte < block_bytes; ++byte) {
      result.bytes[place(i) + byte] = source.bytes[i * size + byte % size];
      result.garbage[place(i) + byte] = source.garbage[i * size + byte % size];
    }
  }
}

// Neighbours are combined in pairs, until one is left.
template <class Wide>
Wide tree(Op op, Type type, Wide* values, int64_t count) {
  for (int64_t step = 1; step < count; step *= 2) {
    for (int64_t i = 0; i + step < count; i += 2 * step) values[i] = combined(op, type, values[i], values[i + step]);
  }
  return values[0];
}

void reduce(Op op, Type type, const Local& to, const Local& from, const Local& scratch, int64_t count, bool with_index, Site site) {
  const Call call(site);
  Core& core = call.core;
  if (!has_work(count)) return;
  const int size = size_of(type), per_repeat = repeat_bytes / size, slots = op == Op::Add ? 1 : 2;
  const int64_t repeats = (count + per_repeat - 1) / per_repeat;
  int64_t needed = rounded_up(repeats * slots * size, block_bytes);
  for (int64_t level = needed; with_index && level > block_bytes; needed += level) level = rounded_up((level + repeat_bytes - 1) / repeat_bytes * 2 * size, block_bytes);
  if (with_index && size == 2 && count > 65536) fault("an index of 16 bits cannot count %ld elements", count);
  const Operand result(core, to, slots * size, "destination", slots * size), source(core, from, count * size, "source"), work(core, scratch, needed, "work buffer");
  same_or_apart(result, source), same_or_apart(result, work), same_or_apart(work, source);
  issue_vector(core, {result, work}, {source});
  const bool is_garbage = !all_zero(source.garbage, source.size);

  in_domain(type, [&](auto total) {
    using Wide = decltype(total);
    Wide partial[largest_unified_buffer / repeat_bytes];
    for (int64_t repeat = 0; repeat < repeats; ++repeat) {
      Wide values[chunk];
      const int length = std::min<int64_t>(per_repeat, count - repeat * per_repeat);
      widen(type, source.bytes + repeat * repeat_bytes, values, length);
      partial[repeat] = tree(op, type, values, length);
    }
    total = is_a5() ? tree(op, type, partial, repeats) : partial[0];
    for (int64_t repeat = 1; !is_a5() && repeat < repeats; ++repeat) total = combined(op, type, total, partial[repeat]);
    int64_t index = 0;
    for (; with_index; ++index) {
      const Wide value = value_at<Wide>(type, source.bytes + index * size);
      if (value == total || value != value) break;
    }
    narrow_to(type, &total, result.bytes, 1);
    if (with_index) memcpy(result.bytes + size, &index, size);
  });
  memset(work.garbage, 0xff, work.size), memset(result.garbage, 0xff, result.size);
  if (!is_garbage) memset(result.garbage, 0, with_index ? 2 * size : size);
}

}  // namespace docc::npu
