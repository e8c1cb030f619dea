// Turns the signals that simulated code raises into errors. All other signals go where they went before.
#pragma once
#include <setjmp.h>
#include <signal.h>

#include <memory>
#include <mutex>

#include "guarded_memory.h"

namespace docc::sim {

// Whether any simulated device owns an address. The simulator defines it.
bool is_device_address(const void* address);

class Trap {
  static constexpr int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE};
  static inline struct sigaction before[NSIG];
  static inline thread_local Trap* current = nullptr;

  GuardedMemory& memory;
  sigjmp_buf exit;
  volatile int signal = 0;

  static void handle(int signal, siginfo_t* details, void*) {
    if (Trap* trap = current; trap && details->si_code > 0) {
      GuardedMemory::Buffer* buffer = signal == SIGSEGV ? trap->memory.near(details->si_addr) : nullptr;
      if (buffer && !buffer->open && !buffer->idle) return trap->memory.open(*buffer);
      trap->signal = signal;
      trap->address = details->si_addr;
      siglongjmp(trap->exit, 1);
    }
    if (signal == SIGSEGV && is_device_address(details->si_addr)) {
      constexpr char text[] = "docc simulator: the host touched device memory\n";
      (void)!write(STDERR_FILENO, text, sizeof text - 1);
    }
    // The earlier handler may pass the signal back to this one, which must then let it end the process.
    sigaction(signal, &before[signal], nullptr);
    before[signal] = {};
    if (details->si_code <= 0 || signal == SIGTRAP) raise(signal);  // A fault comes again by itself.
  }

  // A handler needs a stack of its own when a fiber has overflowed.
  struct HandlerStack {
    std::unique_ptr<char[]> bytes;

    HandlerStack() {
      stack_t stack;
      if (sigaltstack(nullptr, &stack) || !(stack.ss_flags & SS_DISABLE)) return;
      stack = {};
      bytes.reset(new char[stack.ss_size = 128 << 10]);
      stack.ss_sp = bytes.get();
      sigaltstack(&stack, nullptr);
    }
    ~HandlerStack() {
      stack_t none = {};
      none.ss_flags = SS_DISABLE;
      if (bytes) sigaltstack(&none, nullptr);
    }
  };

 public:
  void* volatile address = nullptr;  // of a fault

  explicit Trap(GuardedMemory& memory) : memory(memory) {}

  // Takes the signals, also back from whoever has taken them since, as Python's faulthandler does.
  static void install() {
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    struct sigaction ours = {}, found;
    ours.sa_sigaction = handle;
    ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
    for (const int signal : signals) {
      sigaction(signal, &ours, &found);
      if (found.sa_sigaction != handle) before[signal] = found;
      else if (signal == SIGSEGV) break;
    }
  }

  // Gives what went wrong, or nothing. A fault skips the destructors within `code`.
  template <class Code>
  std::string run(Code code) {
    static thread_local HandlerStack handler_stack;
    install();
    if (!sigsetjmp(exit, 0)) {
      current = this;
      code();
    }
    current = nullptr;
    if (signal == SIGFPE) return "an integer division by zero, or one that overflows";
    if (signal == SIGILL || signal == SIGTRAP) return "a misaligned access, an index outside a shared or local array, or a trap";
    return signal ? "an access " + memory.describe(address) : "";
  }
};

}  // namespace docc::sim
