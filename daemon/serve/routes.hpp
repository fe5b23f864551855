// What each request means, apart from how it arrives.
#pragma once

#include <map>
#include <string>

#include "daemon/serve/query_server.hpp"

namespace monitor::daemon {

struct Request {
  std::string method;
  std::string path;
  std::multimap<std::string, std::string> parameters;
};

struct Answer {
  int status = 0;  // as in HTTP
  std::string json;
};

struct Served {
  os::Paths paths;
  Jobs& jobs;
  Hooks hooks;
};

// Never throws: a failure is an answer too.
Answer answer(const Served& served, const Request& request);

}  // namespace monitor::daemon
