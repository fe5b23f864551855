#include "daemon/ingest/listener.hpp"

namespace monitor::daemon {

Listener::Listener(std::filesystem::path path, RunSinks& sinks, AttachLane attach)
    : path_(std::move(path)),
      sinks_(sinks),
      attach_(std::move(attach)),
      socket_(protocol::Socket::listen(path_)) {}

Listener::~Listener() {
  ::unlink(path_.c_str());
  stop_.ring();
}

void Listener::accept() {
  protocol::Socket client = socket_.accept();
  if (!client) {  // out of descriptors, perhaps, and then the socket stays readable
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return;
  }
  sessions_.start([this, client = std::move(client)]() mutable {
    serve_client(std::move(client), sinks_, attach_, stop_.get());
  });
}

}  // namespace monitor::daemon
