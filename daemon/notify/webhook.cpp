#include <curl/curl.h>

#include <boost/algorithm/string/replace.hpp>
#include <filesystem>
#include <memory>

#include "daemon/notify/notice.hpp"
#include "kernels/core/formatted.hpp"
#include "kernels/core/separated.hpp"
#include "libmonitor/os/paths.hpp"
#include "libmonitor/query/json.hpp"

namespace monitor::daemon::notify {
namespace {

// Where Debian, Red Hat, SUSE and Alpine keep them. libcurl's own default lies in the environment that built
// it, which a wheel or a bundle has left behind.
constexpr std::array kSystemAuthorities{"/etc/ssl/certs/ca-certificates.crt",
                                        "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                                        "/etc/ssl/cert.pem"};

std::string authorities_for(const Receiver& receiver) {
  if (!receiver.ca_file.empty()) return receiver.ca_file;
  if (auto chosen = os::environment("SSL_CERT_FILE"); !chosen.empty()) return chosen;
  for (const char* file : kSystemAuthorities) {
    if (std::error_code missing; std::filesystem::exists(file, missing)) return file;
  }
  return {};
}

// With these three escaped and `mrkdwn` off, a name cannot mention a channel or pose as a link.
std::string escaped_for_slack(std::string text) {
  boost::replace_all(text, "&", "&amp;");
  boost::replace_all(text, "<", "&lt;");
  boost::replace_all(text, ">", "&gt;");
  return text;
}

std::string body_for(Format format, std::span<const Notice> notices) {
  const std::string text = separated(std::views::transform(notices, line_of), "\n");
  const std::string list = separated(std::views::transform(notices, json_of), ",");
  if (format == Format::json) return formatted(R"({{"text":{},"alerts":[{}]}})", query::to_json(text), list);
  return formatted(R"({{"text":{},"mrkdwn":false}})", query::to_json(escaped_for_slack(text)));
}

std::optional<Setback> setback_of(CURL* request) {
  long status = 0;
  curl_off_t retry_after_s = 0;
  curl_easy_getinfo(request, CURLINFO_RESPONSE_CODE, &status);
  curl_easy_getinfo(request, CURLINFO_RETRY_AFTER, &retry_after_s);
  if (status / 100 == 2) return std::nullopt;
  const bool is_passing = status >= 500 || status == 408 || status == 429;
  return Setback{formatted("HTTP status {}", status), !is_passing, std::chrono::seconds(retry_after_s)};
}

}  // namespace

std::string host_of(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parts(curl_url(), curl_url_cleanup);
  char* host = nullptr;
  curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), 0);
  curl_url_get(parts.get(), CURLUPART_HOST, &host, 0);
  const std::unique_ptr<char, decltype(&curl_free)> owner(host, curl_free);
  return host != nullptr ? host : "a malformed URL";
}

// The answer's body and libcurl's detailed errors are never shown, since either may quote the URL.
std::optional<Setback> post(const Receiver& receiver, std::span<const Notice> notices,
                            const Abandon& abandon) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> request(curl_easy_init(), curl_easy_cleanup);
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all);
  const std::string body = body_for(receiver.format, notices);
  const std::string authorities = authorities_for(receiver);

  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(request.get(), option, value); };
  set(CURLOPT_URL, receiver.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "https,http");
  if (!authorities.empty()) set(CURLOPT_CAINFO, authorities.c_str());
  set(CURLOPT_USERAGENT, "libmonitor/" MONITOR_VERSION_TEXT);
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_POSTFIELDS, body.c_str());
  set(CURLOPT_TIMEOUT, static_cast<long>(receiver.timeout.count()));
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_QUICK_EXIT, 1L);  // or a name server that hangs would outlast the timeout
  set(CURLOPT_WRITEFUNCTION, +[](char*, std::size_t, std::size_t bytes, void*) { return bytes; });
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFODATA, &abandon);
  set(
      CURLOPT_XFERINFOFUNCTION, +[](void* asked, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
        return (*static_cast<const Abandon*>(asked))() ? 1 : 0;
      });
  if (const CURLcode error = curl_easy_perform(request.get()); error != CURLE_OK) {
    return Setback{curl_easy_strerror(error), error == CURLE_URL_MALFORMAT};
  }
  return setback_of(request.get());
}

}  // namespace monitor::daemon::notify
