#include "apps/rankbind/installation.hpp"

#include <unistd.h>

#include <filesystem>

#include "runtime/bind/variables.h"

namespace rankbind {
namespace {

namespace fs = std::filesystem;

std::string shim_path() {
  return (fs::path(own_path()).parent_path() / RANKBIND_SHIM_FROM_COMMAND).lexically_normal();
}

}  // namespace

std::string own_path() {
  return fs::read_symlink("/proc/self/exe");
}

bool can_preload_shim() {
  const std::string shim = shim_path();
  return shim.find_first_of(" :") == std::string::npos && access(shim.c_str(), R_OK) == 0;
}

void preload_shim(Environment& environment) {
  std::string& preload = environment["LD_PRELOAD"];
  preload += (preload.empty() ? "" : ":") + shim_path();
}

void bind_through_shim(Environment& environment) {
  preload_shim(environment);
  environment.erase(RANKBIND_BOUND_VARIABLE);
}

}  // namespace rankbind
