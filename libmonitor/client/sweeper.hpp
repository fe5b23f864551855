// Notices between steps that the trainer has freed memory which the worker has mapped.
//
// That memory stays taken until the worker unmaps it, and a trainer that empties its cache is often not about
// to step: it wants the room for something else.
#pragma once

#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "libmonitor/client/address_space.hpp"
#include "libmonitor/os/thread.hpp"
#include "libmonitor/protocol/socket.hpp"

namespace monitor::client {

class Sweeper {
 public:
  // All must outlive the sweeper. It only sends on the lane, which another thread may do too.
  Sweeper(const AddressSpace& space, const protocol::Socket& lane, const protocol::HandOff& hand_off);
  ~Sweeper();
  Sweeper(const Sweeper&) = delete;
  Sweeper& operator=(const Sweeper&) = delete;

  void watch(std::uint64_t generation, const Region& region);
  void forget(std::uint64_t generation);

 private:
  void keep_sweeping();
  std::vector<std::uint64_t> find_freed();

  const AddressSpace& space_;
  const protocol::Socket& lane_;
  const protocol::HandOff& hand_off_;
  const os::Bell bell_;
  std::mutex mutex_;  // never held across a call of the driver
  std::map<std::uint64_t, Region> regions_;
  std::thread thread_;
};

}  // namespace monitor::client
