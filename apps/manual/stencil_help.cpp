// Prints the help of both of the stencil's commands, for its man page.
#include <cstdio>
#include <cstdlib>
#include <exception>

#include "apps/stencil/cli/options.hpp"

int main() {
  try {
    std::puts(std::get<stencil::Help>(stencil::parse_arguments({"--help"})).text.c_str());
    std::puts(
        std::get<stencil::Help>(stencil::parse_arguments({"compare", "--help"})).text.c_str());
    return std::fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "rankbind_stencil_help: %s\n", error.what());
    return EXIT_FAILURE;
  }
}
