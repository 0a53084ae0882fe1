#pragma once

#include <cerrno>
#include <system_error>

namespace miftah::test {

// Passes a system call's result through, or throws what errno says.
template <typename Result>
Result checked(Result result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

}  // namespace miftah::test
