// A Unix socket that keeps message boundaries, carries descriptors, and never blocks or raises SIGPIPE.
#pragma once

#include <chrono>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "libmonitor/os/descriptor.hpp"
#include "libmonitor/protocol/messages.hpp"

namespace monitor::protocol {

using Descriptors = std::vector<os::Descriptor>;

class Socket {
 public:
  Socket() = default;
  explicit Socket(os::Descriptor socket) : socket_(std::move(socket)) {}

  static std::pair<Socket, Socket> pair();
  static Socket listen(const std::filesystem::path& path);   // replaces the file
  static Socket connect(const std::filesystem::path& path);  // empty when nobody listens

  // Empty when nobody is waiting, or the peer is another user.
  [[nodiscard]] Socket accept() const;

  // False when the peer is gone or has stopped reading.
  bool send(const Message& message, std::initializer_list<int> descriptors = {}) const;
  bool send(const Hello& hello, int memory) const;

  // Empty when none is waiting; at_end() tells whether one may still come.
  std::optional<Message> receive(Descriptors* descriptors = nullptr);
  std::optional<Hello> receive_hello(Descriptors& descriptors);
  [[nodiscard]] bool at_end() const { return at_end_; }

  // The peer sees the end of the stream, even if a forked child still holds this socket.
  void finish_sending() const;

  [[nodiscard]] pid_t peer_pid() const;
  // Becomes readable when the peer's process has ended. Empty on a kernel before 5.3.
  [[nodiscard]] os::Descriptor watch_peer() const;

  [[nodiscard]] int get() const { return socket_.get(); }
  explicit operator bool() const { return static_cast<bool>(socket_); }

 private:
  bool send_bytes(std::span<const std::byte> bytes, std::initializer_list<int> descriptors) const;
  bool receive_bytes(std::span<std::byte> bytes, Descriptors* descriptors);

  os::Descriptor socket_;
  bool at_end_ = false;
};

// Waits until one of the descriptors is readable, and returns a bit for each that is. Skips those that are
// -1.
unsigned wait_readable(std::initializer_list<int> descriptors, std::chrono::nanoseconds timeout);

}  // namespace monitor::protocol
