// What a simulated kernel asks of the simulator's library. A call that breaks a rule does not return.
#pragma once
#include <stddef.h>
#include <stdint.h>

namespace docc::npu {

enum Type : uint8_t { I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64, BOOL };
enum Pipe : uint8_t { S, V, MTE2, MTE3, M, PIPES };
enum Position : uint8_t { GM, VECIN, VECOUT, VECCALC };
enum Kind : uint8_t { UNSTATED, VECTOR, CUBE, MIXED_VECTOR };
enum Atomic : uint8_t { PLAIN, ATOMIC_ADD, ATOMIC_MAX, ATOMIC_MIN };
enum Rounding : uint8_t { NONE, RINT, FLOOR, CEIL, ROUND, TRUNC, ODD };
enum Relation : uint8_t { LT, GT, EQ, LE, GE, NE };

enum class Op : uint8_t {
  Add, Sub, Mul, Div, Max, Min, And, Or, Not, ShiftLeft, ShiftRight, Neg, Abs, Relu, Exp, Ln, Sqrt, Rsqrt, Reciprocal, Duplicate, Index,
  // Library functions, which need scratch space.
  Tanh, Sin, Cos, Tan, Erf, Asin, Acos, Atan, Sinh, Cosh, Asinh, Acosh, Atanh, Floor, Ceil, Round, Trunc, Sign, Power, Fmod,
};

constexpr int size_of(Type type) {
  constexpr int sizes[] = {1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8, 1};
  return sizes[type];
}

// The line of a call, as a default argument. No argument of a real call converts to it.
class Line {
  explicit Line(int number) : number(number) {}

 public:
  int number;
  static Line here(int number = __builtin_LINE()) { return Line(number); }
};

struct Site {
  const char* name;
  int line;
};

// A view of the Unified Buffer, in bytes.
struct Local {
  int64_t at = 0, end = 0;
  int32_t buffer = -1;
  uint32_t lease = 0;  // tells one allocation of the buffer from the next
};

struct Global {
  char* at = nullptr;
  char* end = nullptr;  // null if the tensor was given no size
};

// Rows between GM and UB. All is in bytes, but `local_gap`, which is in blocks.
struct Rows {
  Type type;
  bool padded;  // DataCopyPad
  int64_t count, bytes, global_gap, local_gap;
  int left = 0, right = 0;
  const void* filler = nullptr;
};

// The types of a matrix product. BOOL stands for one that has not been set.
struct Factors {
  Type a = BOOL, b = BOOL, c = BOOL, bias = BOOL;
  bool a_transposed = false, b_transposed = false;

  constexpr bool exist(bool with_bias) const {
    const bool reals = (a == F16 && (c == F16 || c == F32)) || (a == F32 && c == F32);
    return a == b && (reals ? !with_bias || bias == F32 || (bias == F16 && a == F16) : a == I8 && c == I32 && (!with_bias || bias == I32));
  }
};

struct Product {
  Factors factors;
  bool long_rows = false;
  struct { int64_t m, n, a_k, b_k, c_n; } whole = {};
  int64_t m = 0, n = 0, k = 0;
  Global a, b, bias;
};

struct Printed {
  enum { SIGNED, UNSIGNED, REAL, TEXT, ADDRESS } kind;
  union {
    int64_t integer;
    double real;
    const void* address;
  };
};

struct Launch {
  const char* name;
  Kind kind;
  int architecture;
  int64_t blocks;
  void* stream;
  void (*body)(void*);
  void* closure;
  const void* const* pointers;  // one for each argument; null for what is no pointer
  int argument_count;
};

// Is told what the log says of each pipe of each block.
using Observer = void (*)(void* context, bool is_cube, int core, const char* pipe, int64_t instructions, int64_t bytes);

#pragma GCC visibility push(default)
// For the launches of this thread; null ends it.
void observe(Observer observer, void* context);
void launch(const Launch& launch);
int64_t block_index();
int64_t block_count();
[[noreturn]] void refuse(Site site, const char* why);

void open_pipe(void* pipe, Site site);
void close_pipe(Site site);
void* live_pipe();
// A TBuf is a queue with no depth.
int make_queue(Position position, Pipe producer, Pipe consumer, int depth, int buffers, int64_t bytes, Site site);
Local whole_buffer(int queue, int64_t bytes, Site site);
Local allocate(int queue, Site site);
void enqueue(int queue, const Local& tensor, Site site);
Local dequeue(int queue, Site site);
void release(int queue, const Local& tensor, Site site);

int free_event(Pipe from, Pipe to, bool reserve, Site site);
void release_event(Pipe from, Pipe to, int id, Site site);
void set_flag(Pipe from, Pipe to, int id, Site site);
void wait_flag(Pipe from, Pipe to, int id, Site site);
void barrier(Pipe pipe, Site site);  // PIPES is all of them
void sync_all(Site site);

void load(const Local& to, const Global& from, const Rows& rows, Site site);
void store(const Global& to, const Local& from, const Rows& rows, Site site);
void move(const Local& to, const Local& from, int64_t rows, int64_t bytes, int64_t from_gap, int64_t to_gap, Site site);
void set_atomic(Atomic mode, Type type, Site site);
void local_value(const Local& element, void* value, int bytes, bool write, Site site);
void global_value(const Global& element, void* value, int bytes, bool write, Site site);
void clean_cache(const Global* line, Site site);  // null is all lines

// Null stands for an operand that the operation lacks. `scalar` is its last operand.
void compute(Op op, Type type, const Local& to, const Local* a, const Local* b, const void* scalar, const Local* scratch, int64_t count, Site site);
void cast(Type to_type, Type from_type, const Local& to, const Local& from, Rounding mode, unsigned modes, int64_t count, Site site);
void compare(Relation relation, Type type, const Local& mask, const Local& a, const Local* b, const void* scalar, int64_t count, Site site);
void select(Type type, const Local& to, const Local& mask, const Local& a, const Local* b, const void* scalar, int64_t count, Site site);
void gather(Type type, const Local& to, const Local& from, const Local& offsets, int64_t base, int64_t count, Site site);
void spread(Type type, const Local& to, const Local& from, int repeats, int block_stride, int repeat_stride, Site site);
void reduce(Op op, Type type, const Local& to, const Local& from, const Local& work, int64_t count, bool with_index, Site site);
void multiply(const Product& product, const Global& result, Atomic mode, Site site);

void print(const char* format, const Printed* values, int count, Site site);
void dump(Type type, const Local* local, const Global* global, uint32_t tag, int64_t count, Site site);
#pragma GCC visibility pop

}  // namespace docc::npu
