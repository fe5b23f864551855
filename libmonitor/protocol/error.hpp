#pragma once

#include <stdexcept>

namespace monitor::protocol {

// The peer sent something that no correct peer would.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace monitor::protocol
