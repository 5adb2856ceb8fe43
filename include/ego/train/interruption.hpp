#pragma once

#include <array>
#include <atomic>
#include <csignal>

#include "ego/base/error.hpp"

namespace ego {

/// Training has saved its state and stopped, because `signal` asked it to.
struct Interrupted : Error {
  explicit Interrupted(int cause)
      : Error("stopped and saved; the same command with --resume goes on"), signal(cause) {}
  int signal;
};

/// While it lives, Ctrl-C and SIGTERM are only noted, so that a loop can stop between steps. A second Ctrl-C
/// ends the process. A library must not take a program's signals, so it does nothing until that sets
/// `wanted`.
class Interruption {
 public:
  static inline bool wanted = false;

  Interruption() {
    for (std::size_t i = 0; i < kSignals.size(); ++i) {
      ::sigaction(kSignals[i], nullptr, &before_[i]);
      struct sigaction noting{};
      noting.sa_handler = [](int signal) { received = signal; };
      noting.sa_flags = static_cast<int>(SA_RESTART | (kSignals[i] == SIGINT ? SA_RESETHAND : 0));
      if (wanted && before_[i].sa_handler != SIG_IGN) ::sigaction(kSignals[i], &noting, nullptr);
    }
  }
  ~Interruption() {
    for (std::size_t i = 0; i < kSignals.size() && wanted; ++i)
      ::sigaction(kSignals[i], &before_[i], nullptr);
  }
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  /// 0 for none. A program may set it too.
  static inline std::atomic<int> received = 0;

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM};
  std::array<struct sigaction, kSignals.size()> before_{};
};

}  // namespace ego
