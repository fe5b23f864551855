#include "daemon/ingest/listener.hpp"

#include <sys/resource.h>

#include "kernels/core/formatted.hpp"

namespace monitor::daemon {
namespace {

// A run keeps four open, and more while it commits. The rest are for readers, workers and receivers.
constexpr rlim_t kDescriptorsPerRun = 8;
constexpr rlim_t kSpareDescriptors = 32;

// One run too many would take the descriptors that the others need to commit.
void check_room(std::size_t runs) {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  if (runs == 0 || kSpareDescriptors + (runs + 1) * kDescriptorsPerRun <= limit.rlim_cur) return;
  throw std::runtime_error(formatted(
      "it has too few file descriptors for another run: raise `ulimit -Hn` above {}", limit.rlim_cur));
}

}  // namespace

Listener::Listener(std::filesystem::path path, RunSinks& sinks, AttachLane attach)
    : path_(std::move(path)), sinks_(sinks), attach_(std::move(attach)) {
  listen();
}

Listener::~Listener() {
  file_.reset();
  stop_.ring();
}

void Listener::listen() {
  file_.reset();
  socket_ = protocol::Socket::listen(path_);
  file_.emplace(path_);
}

void Listener::accept() {
  protocol::Socket client = socket_.accept();
  if (!client) {  // out of descriptors, perhaps, and then the socket stays readable
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return;
  }
  const auto shared = std::make_shared<protocol::Socket>(std::move(client));
  try {
    check_room(sessions_.count());
    sessions_.start([this, shared] { serve_client(std::move(*shared), sinks_, attach_, stop_.get()); });
  } catch (const std::exception& error) {  // or no thread is left
    shared->send({protocol::Message::Type::failed, 0, {error.what()}});
  }
}

}  // namespace monitor::daemon
