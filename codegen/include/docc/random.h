// Shortcuts for small draws of random numbers: NumPy's own C routines, on the generator's own state.
// `docc/runtime/streams.py` finds them, and holds the generator's lock. Unusual parameters are declined.
#pragma once
#include "shortcuts.h"

namespace docc::random {

using namespace shortcuts;

// Larger draws make up for the cost of a host call.
constexpr double largest = 4096;

// NumPy's bitgen_t.
struct Bits {
  void *state, *next_uint64, *next_uint32;
  double (*next_double)(void*);
};

// What a RandomState adds: the second of a pair of normal deviates.
struct Legacy {
  Bits* bits;
  int has_spare;
  double spare;
};

// A product that is never fused with a sum, as NumPy's is not.
DOCC_INLINE double times(double a, double b) {
  volatile double product = a * b;
  return product;
}

__attribute__((noinline, cold)) inline void lease(Site& site) {
  docc_value given[3], received[3];
  Writer{given}
      .scalar(DOCC_PYTHON, DOCC_INT64, int64_t(site.routine))
      .scalar(DOCC_PYTHON, DOCC_INT64, int64_t(&site))
      .scalar(site.subject ? DOCC_HANDLE : DOCC_NONE, DOCC_INT64, site.subject);
  for (docc_value& value : received) value.kind = DOCC_PYTHON, value.dtype = DOCC_INT64;
  if (site.host->call(site.host, "lease", 3, given, 3, received)) throw Raised{DOCC_HOST_RAISED};
  for (int i = 0; i < 3; ++i) site.found[i] = received[i].as.data;
}

// One call of a method of a generator, or of a function of np.random.
struct Draw {
  const Exchange& call;
  const docc_value* parameters;
  const void* generator = nullptr;

  DOCC_INLINE Draw(const Exchange& call) : call(call), parameters(call.given) {
    if (call.given != call.end && parameters->kind == DOCC_HANDLE) generator = parameters++->as.data;
  }

  DOCC_INLINE double real(int place) const { return parameters[place].as.real; }
  DOCC_INLINE int64_t integer(int place) const { return parameters[place].as.integer; }
  DOCC_INLINE bool is_positive(int place) const { return 0 < real(place) && real(place) < 0x1p60; }
  DOCC_INLINE Bits* bits() const { return (Bits*)call.site.found[1]; }
  DOCC_INLINE Legacy* legacy() const { return (Legacy*)call.site.found[2]; }

  template <class T, class... Parameters>
  DOCC_INLINE T routine(Parameters... values) const { return ((T(*)(Bits*, Parameters...))call.site.found[0])(bits(), values...); }

  // A lease costs more than a host call, so it is taken only once a site has drawn twice.
  DOCC_INLINE bool is_leased() const { return is_leased(call.count()); }
  DOCC_INLINE bool is_leased(double count) const {
    Site& site = call.site;
    if (!(0 < count && count <= largest)) return false;
    if (site.subject != generator) site.subject = generator, site.uses = 0, site.found[0] = nullptr;
    if (__builtin_expect(!site.found[0], 0) && ++site.uses == 3) lease(site);
    return site.found[0];
  }

  template <class Next>
  DOCC_INLINE bool each(Next next) const {
    if (!is_leased()) return false;
    const int64_t count = int64_t(call.count());
    Result result(*call.received, count);
    for (int64_t i = 0; i < count; ++i) result.set(i, next());
    return result.deliver();
  }

  DOCC_INLINE double unit() const { return bits()->next_double(bits()->state); }

  // Marsaglia's polar method, whose stream NumPy has frozen for RandomState.
  __attribute__((noinline)) static double legacy_normal(Legacy& state) {
    const double spare = state.spare;
    state.spare = 0, state.has_spare = !state.has_spare;
    if (!state.has_spare) return spare;
    double x, y, radius;
    do {
      x = 2 * state.bits->next_double(state.bits->state) - 1;
      y = 2 * state.bits->next_double(state.bits->state) - 1;
      radius = times(x, x) + times(y, y);
    } while (radius >= 1 || radius == 0);
    const double scale = __builtin_sqrt(-2 * __builtin_log(radius) / radius);
    state.spare = scale * x;
    return scale * y;
  }

  DOCC_INLINE double normal() const { return legacy() ? legacy_normal(*legacy()) : routine<double>(); }
  DOCC_INLINE double exponential() const { return legacy() ? -__builtin_log(1 - unit()) : routine<double>(); }

  // From `low` up to `high`, which is left out.
  DOCC_INLINE void integers(int64_t low, int64_t high, int64_t count, void* into) const {
    routine<void>(uint64_t(low), uint64_t(high) - uint64_t(low) - 1, count, legacy() != nullptr, into);
  }

  // From zero to `last`, by rejection under a mask or by Lemire's method.
  DOCC_INLINE int64_t up_to(int64_t last, bool masked) const {
    int64_t drawn;
    routine<void>(uint64_t(0), uint64_t(last), int64_t(1), masked, &drawn);
    return drawn;
  }

  // Fisher-Yates, from the end.
  __attribute__((noinline)) void shuffle(char* items, int64_t count, int64_t stride, int size, bool masked) const {
    for (int64_t i = count - 1; i > 0; --i) {
      char *one = items + i * stride, *other = items + up_to(i, masked) * stride;
      for (int byte = 0; byte < size; ++byte) {
        const char held = one[byte];
        one[byte] = other[byte], other[byte] = held;
      }
    }
  }

  // The first parameter is a count or a vector.
  DOCC_INLINE int64_t population() const { return parameters->kind == DOCC_ARRAY ? parameters->shape[0] : integer(0); }
};

DOCC_INLINE bool unit(Draw d) { return d.each([&] { return d.unit(); }); }
DOCC_INLINE bool standard_normal(Draw d) { return d.each([&] { return d.normal(); }); }
DOCC_INLINE bool standard_exponential(Draw d) { return d.each([&] { return d.exponential(); }); }
DOCC_INLINE bool exponential(Draw d) { return d.is_positive(0) && d.each([&] { return times(d.real(0), d.exponential()); }); }
DOCC_INLINE bool normal(Draw d) { return d.is_positive(1) && d.each([&] { return d.real(0) + times(d.real(1), d.normal()); }); }

DOCC_INLINE bool uniform(Draw d) {
  const double range = d.real(1) - d.real(0);
  return 0 < range && range < inf && d.each([&] { return d.real(0) + times(range, d.unit()); });
}

// These three serve every distribution with such parameters.
DOCC_INLINE bool one_positive(Draw d) { return d.is_positive(0) && d.each([&] { return d.routine<double>(d.real(0)); }); }
DOCC_INLINE bool located(Draw d) { return d.is_positive(1) && d.each([&] { return d.routine<double>(d.real(0), d.real(1)); }); }
DOCC_INLINE bool two_positive(Draw d) { return d.is_positive(0) && located(d); }

DOCC_INLINE bool poisson(Draw d) { return (d.is_positive(0) || d.real(0) == 0) && d.each([&] { return d.routine<int64_t>(d.real(0)); }); }
DOCC_INLINE bool geometric(Draw d) { return d.is_positive(0) && d.real(0) <= 1 && poisson(d); }

DOCC_INLINE bool binomial(Draw d) {
  if (!(d.integer(0) >= 0 && 0 <= d.real(1) && d.real(1) <= 1)) return false;
  int64_t cache[32] = {};  // NumPy's binomial_t, with room to spare
  return d.each([&] { return d.routine<int64_t>(d.real(1), d.integer(0), +cache); });
}

DOCC_INLINE bool integers(Draw d) {
  if (d.integer(0) >= d.integer(1) || !d.is_leased()) return false;
  const int64_t count = int64_t(d.call.count());
  Result result(*d.call.received, count);
  d.integers(d.integer(0), d.integer(1), count, result.data);
  return result.deliver();
}

// `pick` gives the next place among so many.
template <class Pick>
DOCC_INLINE bool choose(const Draw& d, Pick pick) {
  const docc_value& population = *d.parameters;
  const bool is_vector = population.kind == DOCC_ARRAY;
  const int64_t n = d.population();
  if (n <= 0 || !d.is_leased()) return false;
  const int64_t count = int64_t(d.call.count());
  Result result(*d.call.received, count);
  for (int64_t i = 0; i < count; ++i) {
    if (is_vector) result.copy(i, population, pick(n) * population.strides[0]);
    else result.set(i, pick(n));
  }
  return result.deliver();
}

DOCC_INLINE bool choice(Draw d) { return choose(d, [&](int64_t n) { return d.up_to(n - 1, d.legacy()); }); }

// Also a RandomState's choice without replacement, which is the start of a permutation.
__attribute__((noinline)) inline bool permutation(Draw d) {
  const int64_t n = d.population();
  if (n > largest || n < d.call.count() || !d.is_leased()) return false;
  uint16_t places[int(largest)], *next = places;
  for (int64_t i = 0; i < n; ++i) places[i] = uint16_t(i);
  d.shuffle((char*)places, n, sizeof *places, sizeof *places, true);
  return choose(d, [&](int64_t) { return int64_t(*next++); });
}

// A Generator samples by Floyd's algorithm, and shuffles the sample.
__attribute__((noinline)) inline bool distinct_choice(Draw d) {
  constexpr int most = 64;
  if (d.call.count() > most || d.population() < d.call.count() || !d.is_leased()) return false;
  if (d.legacy()) return permutation(d);
  const int64_t count = int64_t(d.call.count());
  int64_t places[most], *next = places;
  for (int64_t i = 0, last = d.population() - count; i < count; ++i, ++last) {
    const int64_t drawn = places[i] = d.up_to(last, false);
    for (int64_t j = 0; j < i; ++j) places[i] = places[j] == drawn ? last : places[i];
  }
  d.shuffle((char*)places, count, sizeof *places, sizeof *places, false);
  return choose(d, [&](int64_t) { return *next++; });
}

DOCC_INLINE bool shuffle(Draw d) {
  const docc_value& vector = *d.parameters;
  if (!(vector.flags & DOCC_WRITEABLE) || !d.is_leased(double(vector.shape[0]))) return false;
  d.shuffle((char*)vector.as.data, vector.shape[0], vector.strides[0], item_size(vector.dtype), true);
  return true;
}

// The parameters are the population, the size as None or an int, True, and a vector of probabilities.
DOCC_INLINE bool weighted_choice(Draw d) {
  const docc_value& weights = d.parameters[3];
  const int64_t n = weights.shape[0];
  if (n != d.population() || double(n) * d.call.count() > largest) return false;
  double total = 0;
  for (int64_t i = 0; i < n; ++i) {
    const double weight = real_at(weights, i * weights.strides[0]);
    if (!(weight >= 0)) return false;
    total += weight;
  }
  return absolute(total - 1) < 1e-9 && choose(d, [&](int64_t) {
    const double drawn = d.unit();
    double sum = 0;
    int64_t place = 0;
    while (place < n - 1 && (sum += real_at(weights, place * weights.strides[0])) / total <= drawn) ++place;
    return place;
  });
}

}  // namespace docc::random
