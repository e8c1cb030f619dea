// Stacks between which one thread switches, for simulators.
#pragma once
#include <stdint.h>
#include <sys/mman.h>

#include <new>

// swapcontext makes a system call, which costs ten times the switch itself.
#if defined(__x86_64__) && !defined(DOCC_PORTABLE_FIBERS)
#define DOCC_OWN_SWITCH
extern "C" void docc_switch_stacks(void** save, void* resume);
asm(".pushsection .text; .hidden docc_switch_stacks; .globl docc_switch_stacks; docc_switch_stacks:"
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15;"
    "mov %rsp, (%rdi); mov %rsi, %rsp;"
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; pop %rax; jmp *%rax; .popsection");
#else
#include <ucontext.h>
#endif

namespace docc::sim {

// Where a fiber, or the thread's own stack, goes on.
struct Context {
#ifdef DOCC_OWN_SWITCH
  void* top;
  void switch_to(Context& other) { docc_switch_stacks(&top, other.top); }
#else
  ucontext_t state;
  void switch_to(Context& other) { swapcontext(&state, &other.state); }
#endif
};

class Stack {
  static constexpr size_t bytes = 256 << 10, guard = 64 << 10;
  char* memory = nullptr;

 public:
  // `entry` must never return. Stacks with different numbers start in different cache sets.
  void start(Context& context, void (*entry)(), unsigned number) {
    if (!memory) {
      void* mapped = mmap(nullptr, guard + bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
      if (mapped == MAP_FAILED || mprotect((char*)mapped + guard, bytes, PROT_READ | PROT_WRITE)) throw std::bad_alloc();
      memory = (char*)mapped + guard;
    }
    const size_t used = bytes - number % 13 * 256;
#ifdef DOCC_OWN_SWITCH
    void** top = (void**)(memory + used);
    top[-1] = nullptr;
    top[-2] = (void*)entry;
    context.top = top - 8;  // below them, the six registers
#else
    getcontext(&context.state);
    context.state.uc_stack = {memory, 0, used};
    context.state.uc_link = nullptr;
    makecontext(&context.state, entry, 0);
#endif
  }
};

}  // namespace docc::sim
