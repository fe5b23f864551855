#include "libmonitor/protocol/socket.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>

namespace monitor::protocol {
namespace {

constexpr int kType = SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK;
constexpr std::size_t kMaxDescriptors = 2;
constexpr long kPidfdOpen =
    434;  // on every architecture; the oldest glibc that we support has no name for it

struct Control {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMaxDescriptors * sizeof(int))> bytes{};
};

sockaddr_un address_of(const std::filesystem::path& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.native().size() >= sizeof(address.sun_path))
    throw std::system_error(ENAMETOOLONG, std::generic_category(), "cannot use the socket " + path.string());
  path.native().copy(address.sun_path, sizeof(address.sun_path) - 1);
  return address;
}

os::Descriptor new_socket() {
  return os::Descriptor::checked(::socket(AF_UNIX, kType, 0), "cannot create a socket");
}

ucred credentials(int socket) {
  ucred peer{.pid = 0, .uid = static_cast<uid_t>(-1)};
  socklen_t size = sizeof(peer);
  ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

}  // namespace

std::pair<Socket, Socket> Socket::pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, kType, 0, ends.data()) != 0) os::throw_errno("cannot create a socket pair");
  return {Socket(os::Descriptor(ends[0])), Socket(os::Descriptor(ends[1]))};
}

Socket Socket::listen(const std::filesystem::path& path) {
  os::Descriptor socket = new_socket();
  const sockaddr_un address = address_of(path);
  ::unlink(path.c_str());
  if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    os::throw_errno("cannot listen on " + path.string());
  }
  return Socket(std::move(socket));
}

Socket Socket::connect(const std::filesystem::path& path) {
  os::Descriptor socket = new_socket();
  const sockaddr_un address = address_of(path);
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0) {
    return Socket(std::move(socket));
  }
  if (errno != ENOENT && errno != ECONNREFUSED) os::throw_errno("cannot connect to " + path.string());
  return {};
}

Socket Socket::accept() const {
  os::Descriptor peer(::accept4(get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!peer || credentials(peer.get()).uid != ::geteuid()) return {};
  return Socket(std::move(peer));
}

bool Socket::send(const Message& message, std::initializer_list<int> descriptors) const {
  const std::size_t used = offsetof(Message, text) +
                           (message.type == Message::Type::chunk ? sizeof(Chunk) : message.text.str().size());
  return send_bytes(std::as_bytes(std::span(&message, 1)).first(used), descriptors);
}

bool Socket::send(const Hello& hello, int memory) const {
  return send_bytes(std::as_bytes(std::span(&hello, 1)), {memory});
}

std::optional<Message> Socket::receive(Descriptors* descriptors) {
  Message message;
  if (!receive_bytes(std::as_writable_bytes(std::span(&message, 1)), descriptors)) return std::nullopt;
  return message;
}

std::optional<Hello> Socket::receive_hello(Descriptors& descriptors) {
  Hello hello{.version = 0};
  if (!receive_bytes(std::as_writable_bytes(std::span(&hello, 1)), &descriptors)) return std::nullopt;
  return hello;
}

bool Socket::send_bytes(std::span<const std::byte> bytes, std::initializer_list<int> descriptors) const {
  iovec part{const_cast<std::byte*>(bytes.data()), bytes.size()};
  msghdr header{.msg_iov = &part, .msg_iovlen = 1};
  Control control;
  if (const std::size_t size = std::min(descriptors.size(), kMaxDescriptors) * sizeof(int); size > 0) {
    header.msg_control = control.bytes.data();
    header.msg_controllen = CMSG_SPACE(size);
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    *rights = {.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), descriptors.begin(), size);
  }
  return ::sendmsg(get(), &header, MSG_NOSIGNAL | MSG_DONTWAIT) == std::ssize(bytes);
}

bool Socket::receive_bytes(std::span<std::byte> bytes, Descriptors* descriptors) {
  iovec part{bytes.data(), bytes.size()};
  Control control;
  msghdr header{.msg_iov = &part, .msg_iovlen = 1};
  if (descriptors != nullptr) {  // otherwise the kernel closes any that came along
    descriptors->clear();
    header.msg_control = control.bytes.data();
    header.msg_controllen = control.bytes.size();
  }
  auto got = ::recvmsg(get(), &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  // A peer that closed with our messages unread is reported once, ahead of its own last messages.
  if (got < 0 && errno == ECONNRESET) got = ::recvmsg(get(), &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (got <= 0) {
    at_end_ = got == 0 || (errno != EAGAIN && errno != EINTR);
    return false;
  }
  const cmsghdr* rights = CMSG_FIRSTHDR(&header);
  if (descriptors != nullptr && rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    std::vector<int> numbers((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(numbers.data(), CMSG_DATA(rights), numbers.size() * sizeof(int));
    for (const int number : numbers) descriptors->emplace_back(number);
  }
  return true;
}

void Socket::finish_sending() const { ::shutdown(get(), SHUT_WR); }

pid_t Socket::peer_pid() const { return credentials(get()).pid; }

os::Descriptor Socket::watch_peer() const {
  return os::Descriptor(static_cast<int>(::syscall(kPidfdOpen, peer_pid(), 0)));
}

unsigned wait_readable(std::initializer_list<int> descriptors, std::chrono::nanoseconds timeout) {
  std::vector<pollfd> watched;
  for (const int descriptor : descriptors) watched.push_back({descriptor, POLLIN, 0});
  const auto [seconds, nanoseconds] = std::lldiv(std::max<long long>(timeout.count(), 0), std::nano::den);
  const timespec limit{seconds, nanoseconds};
  ::ppoll(watched.data(), watched.size(), &limit, nullptr);
  unsigned readable = 0;
  for (std::size_t place = 0; place < watched.size(); ++place) {
    if (watched[place].revents != 0) readable |= 1U << place;
  }
  return readable;
}

}  // namespace monitor::protocol
