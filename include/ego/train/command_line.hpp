#pragma once

#include <exception>
#include <iostream>

#include <CLI/CLI.hpp>
#include <unistd.h>

#include "ego/train/interruption.hpp"
#include "ego/train/progress.hpp"

// What all of Ego's programs share. Opt-in, as it needs CLI11.
namespace ego {

/// To standard error, which leaves standard output to results.
inline Progress terminal_progress() { return {std::cerr, ::isatty(STDERR_FILENO) != 0}; }

/// Parses the arguments, which runs the chosen command. Returns 0 when done, 1 after a failure and 2 for
/// wrong usage.
inline int run_program(CLI::App& app, int argc, char** argv) {
  try {
    app.require_subcommand(1);
    app.parse(argc, argv);
    if (!std::cout.flush()) fail_in("standard output", "cannot write");
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const Interrupted& stop) {
    std::cerr << stop.what() << '\n';
    if (stop.signal != 0) std::raise(stop.signal);  // so that a shell's loop stops too
    return 1;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}

}  // namespace ego
