#include "daemon/serve/query_server.hpp"

#include <httplib.h>

#include <atomic>
#include <thread>

#include "daemon/serve/routes.hpp"
#include "libmonitor/os/descriptor.hpp"
#include "libmonitor/os/folder.hpp"
#include "libmonitor/query/json.hpp"

namespace monitor::daemon {
namespace {

using std::chrono::steady_clock;

constexpr std::size_t kThreads = 2;
constexpr std::size_t kMostThreads = 32;
constexpr std::size_t kMaxBodyBytes = 1024;  // no route takes a body
constexpr std::chrono::seconds kReadTimeout{2};
constexpr const char* kJsonType = "application/json";

}  // namespace

class QueryServer::Implementation {
 public:
  Implementation(const os::Paths& paths, Jobs& jobs, Hooks hooks) : served_{paths, jobs, std::move(hooks)} {
    configure();
    const std::filesystem::path socket = paths.query_socket();
    paths.prepare_runtime();
    std::filesystem::remove(socket);
    if (!server_.bind_to_port(socket, 80)) os::throw_errno("cannot listen on " + socket.string());
    std::filesystem::permissions(socket,
                                 std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
    file_.emplace(socket);
    listener_ = std::thread([this] { server_.listen_after_bind(); });
    server_.wait_until_ready();  // or an early stop() would be missed
  }

  ~Implementation() {
    file_.reset();
    server_.stop();
    listener_.join();
  }

  Implementation(const Implementation&) = delete;
  Implementation& operator=(const Implementation&) = delete;

  [[nodiscard]] steady_clock::time_point last_request() const { return last_request_; }
  [[nodiscard]] bool is_reachable() const { return file_ && file_->is_there(); }

 private:
  void configure() {
    server_.new_task_queue = [] { return new httplib::ThreadPool(kThreads, kMostThreads); };
    server_.set_address_family(AF_UNIX);
    server_.set_keep_alive_max_count(1);  // an idle connection would hold a thread, and wake it often
    server_.set_read_timeout(kReadTimeout);
    server_.set_payload_max_length(kMaxBodyBytes);

    const auto handle = [this](const httplib::Request& request, httplib::Response& response) {
      last_request_ = steady_clock::now();
      Answer result =
          answer(served_, {request.method, request.path, {request.params.begin(), request.params.end()}});
      response.status = result.status;
      const bool is_packed = result.status == httplib::OK_200 && request.get_param_value("packed") == "1";
      response.set_content(std::move(result.json), is_packed ? "application/octet-stream" : kJsonType);
    };
    server_.Get(".*", handle).Post(".*", handle);
    server_.set_error_handler([](const httplib::Request&, httplib::Response& response) {
      if (!response.body.empty()) return;
      response.set_content(query::to_json(query::Failure{httplib::status_message(response.status)}),
                           kJsonType);
    });
  }

  Served served_;
  std::atomic<steady_clock::time_point> last_request_ = steady_clock::now();
  httplib::Server server_;
  std::optional<os::OwnFile> file_;
  std::thread listener_;
};

QueryServer::QueryServer(const os::Paths& paths, Jobs& jobs, Hooks hooks)
    : implementation_(std::make_unique<Implementation>(paths, jobs, std::move(hooks))) {}

QueryServer::~QueryServer() = default;

steady_clock::time_point QueryServer::last_request() const { return implementation_->last_request(); }

bool QueryServer::is_reachable() const { return implementation_->is_reachable(); }

}  // namespace monitor::daemon
