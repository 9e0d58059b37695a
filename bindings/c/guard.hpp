// Where exceptions stop and become a status with a message.
#pragma once

#include <rankbind.h>

#include <stdexcept>
#include <string>

#include "runtime/support/error.hpp"

// Keeps `message` for rankbind_last_error, and returns `status`.
extern "C" rankbind_status rankbind_private_fail(rankbind_status status, const char* message);

namespace rankbind {

class ApiError : public std::runtime_error {
 public:
  ApiError(rankbind_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  [[nodiscard]] rankbind_status status() const { return status_; }

 private:
  rankbind_status status_;
};

template <typename T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) {
    throw ApiError(RANKBIND_ERROR_ARGUMENT, fmt::format("the argument `{}` is null", name));
  }
  return *pointer;
}

template <typename Body>
rankbind_status guard(const Body& body) noexcept {
  try {
    body();
    return RANKBIND_OK;
  } catch (const ApiError& error) {
    return rankbind_private_fail(error.status(), error.what());
  } catch (const InputError& error) {
    return rankbind_private_fail(RANKBIND_ERROR_INPUT, error.what());
  } catch (const std::exception& error) {
    return rankbind_private_fail(RANKBIND_ERROR_SYSTEM, error.what());
  }
}

}  // namespace rankbind
