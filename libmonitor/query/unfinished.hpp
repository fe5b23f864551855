#pragma once

#include "libmonitor/query/client.hpp"

namespace monitor::query {

// The daemon has merged only a part of a job's ranks so far, and goes on when it is asked again.
class Unfinished : public Refused {
 public:
  using Refused::Refused;
};

}  // namespace monitor::query
