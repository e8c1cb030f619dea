// Shortcuts for Python's `random`: the same steps as CPython's, on the generator's own state.
// `docc/runtime/twisters.py` lends it. Unusual parameters are declined.
#pragma once
#include "random.h"

namespace docc::twister {

using random::times;

// Matsumoto and Nishimura's MT19937, laid out as in a `random.Random`.
struct State {
  static constexpr int size = 624, shift = 397;
  int used;
  uint32_t words[size];

  __attribute__((noinline)) void refill() {
    const auto twist = [&](int at, int next, int far) {
      const uint32_t joined = (words[at] & 0x80000000) | (words[next] & 0x7fffffff);
      words[at] = words[far] ^ joined >> 1 ^ (-(joined & 1) & 0x9908b0df);
    };
    for (int at = 0; at < size - shift; ++at) twist(at, at + 1, at + shift);
    for (int at = size - shift; at < size - 1; ++at) twist(at, at + 1, at + shift - size);
    twist(size - 1, 0, shift - 1);
  }

  DOCC_INLINE uint32_t next() {
    // Read once: a Python thread may draw too, and must not move this past the end.
    int at = __atomic_load_n(&used, __ATOMIC_RELAXED);
    if (at >= size) refill(), at = 0;
    used = at + 1;
    uint32_t word = words[at];
    word ^= word >> 11;
    word ^= word << 7 & 0x9d2c5680;
    word ^= word << 15 & 0xefc60000;
    return word ^ word >> 18;
  }

  DOCC_INLINE double unit() {
    const int64_t high = next() >> 5, low = next() >> 6;
    return double(high << 26 | low) * 0x1p-53;
  }

  // From 1 to 63 of them.
  DOCC_INLINE int64_t bits(int count) {
    if (count <= 32) return next() >> (32 - count);
    const int64_t low = next();
    return int64_t(next() >> (64 - count)) << 32 | low;
  }

  DOCC_INLINE int64_t below(int64_t limit) {
    for (const int count = 64 - __builtin_clzll(limit);;) {
      if (const int64_t drawn = bits(count); drawn < limit) return drawn;
    }
  }
};

// The generator's `gauss_next`.
struct Spare {
  int is_held;
  double value;
};

struct Draw : random::Draw {
  using random::Draw::Draw;

  DOCC_INLINE State& state() const { return *(State*)call.site.found[0]; }
  DOCC_INLINE double number(int place) const { return parameters[place].dtype == DOCC_INT64 ? double(integer(place)) : real(place); }

  // Box and Muller's method.
  DOCC_INLINE double paired_normal() const {
    Spare& spare = *(Spare*)call.site.found[1];
    spare.is_held = !spare.is_held;
    if (!spare.is_held) return spare.value;
    const double angle = state().unit() * 6.283185307179586;
    const double radius = __builtin_sqrt(-2 * __builtin_log(1 - state().unit()));
    spare.value = __builtin_sin(angle) * radius;
    return __builtin_cos(angle) * radius;
  }

  // Kinderman and Monahan's ratio of uniforms. The constant is 4 exp(-1/2) / sqrt(2).
  DOCC_INLINE double single_normal() const {
    while (true) {
      const double across = state().unit() - 0.5, down = 1 - state().unit();
      const double ratio = 1.7155277699214135 * across / down;
      if (ratio * ratio / 4 <= -__builtin_log(down)) return ratio;
    }
  }

  // One of `start`, `start + step` and so on, up to `last`.
  DOCC_INLINE bool among(int64_t start, int64_t last, int64_t step) const {
    int64_t span;
    if (step <= 0 || __builtin_sub_overflow(last, start, &span) || span < 0 || span == INT64_MAX) return false;
    return each([&] { return start + step * state().below((step == 1 ? span : span / step) + 1); });
  }
};

DOCC_INLINE bool random(Draw d) { return d.each([&] { return d.state().unit(); }); }
DOCC_INLINE bool gauss(Draw d) { return d.each([&] { return d.number(0) + times(d.paired_normal(), d.number(1)); }); }
DOCC_INLINE bool normalvariate(Draw d) { return d.each([&] { return d.number(0) + times(d.single_normal(), d.number(1)); }); }
DOCC_INLINE bool expovariate(Draw d) { return d.number(0) != 0 && d.each([&] { return -__builtin_log(1 - d.state().unit()) / d.number(0); }); }
DOCC_INLINE bool getrandbits(Draw d) { return 0 < d.integer(0) && d.integer(0) < 64 && d.each([&] { return d.state().bits(int(d.integer(0))); }); }
DOCC_INLINE bool randint(Draw d) { return d.integer(1) < INT64_MAX && d.among(d.integer(0), d.integer(1), 1); }

DOCC_INLINE bool uniform(Draw d) {
  // Python subtracts two ints before it rounds them.
  const bool is_exact = absolute(d.number(0)) < 0x1p52 && absolute(d.number(1)) < 0x1p52;
  return is_exact && d.each([&] { return d.number(0) + times(d.number(1) - d.number(0), d.state().unit()); });
}

DOCC_INLINE bool randrange(Draw d) {
  const int64_t count = d.call.end - d.parameters, stop = d.integer(count > 1);
  return stop > INT64_MIN && d.among(count > 1 ? d.integer(0) : 0, stop - 1, count > 2 ? d.integer(2) : 1);
}

}  // namespace docc::twister
