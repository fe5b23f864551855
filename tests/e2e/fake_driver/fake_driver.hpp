// Virtual memory made of memory files, behind the client's HostAddressSpace.
#pragma once

namespace monitor::test {

struct FakeDriver {
  // Calls of the thread that runs the tests.
  int finds = 0;
  int checks = 0;
  int opens = 0;

  bool fails_to_open = false;
  bool opens_too_little = false;
};

FakeDriver& fake_driver();

}  // namespace monitor::test
