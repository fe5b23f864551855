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
  bool is_out_of_memory = false;
};

FakeDriver& fake_driver();

// Of a card of 80 GiB, for all threads. With 0 there is no card.
void set_free_gib(double gib);

}  // namespace monitor::test
