// The whole terminal for as long as this lives. Ctrl-C, Ctrl-Z and a kill all give it back as it was.
#pragma once

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <string>
#include <vector>

namespace monitor::cli {

struct ScreenSize {
  int columns = 100;
  int rows = 40;
};

class Terminal {
 public:
  Terminal() {
    has_keys_ = ::tcgetattr(STDIN_FILENO, &before_) == 0;
    for (const int number : {SIGINT, SIGTERM, SIGQUIT, SIGHUP, SIGTSTP, SIGWINCH})
      std::signal(number, on_signal);
    enter();
  }

  ~Terminal() { leave(); }
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;

  static ScreenSize size() {
    winsize window{};
    const bool is_known =
        ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 && window.ws_row > 0;
    return is_known ? ScreenSize{window.ws_col, window.ws_row} : ScreenSize{};
  }

  // Sends only the lines that have changed, so that nothing flickers over a slow connection.
  void show(std::vector<std::string> lines) {
    lines.resize(size().rows);
    if (is_stale_ != 0) shown_.clear();
    is_stale_ = 0;
    std::string changes;
    for (std::size_t row = 0; row < lines.size(); ++row) {
      if (row < shown_.size() && lines[row] == shown_[row]) continue;
      changes += "\x1b[" + std::to_string(row + 1) + "H\x1b[2K" + lines[row];
    }
    put(changes);
    shown_ = std::move(lines);
  }

  // 0 when the time has passed or the window has changed.
  static char next_key(std::chrono::milliseconds patience) {
    pollfd keys{has_keys_ ? STDIN_FILENO : -1, POLLIN, 0};
    char key = 0;
    const bool is_ready = ::poll(&keys, 1, static_cast<int>(patience.count())) > 0;
    return is_ready && ::read(STDIN_FILENO, &key, 1) <= 0 ? 'q' : key;
  }

 private:
  static void put(std::string_view text) {
    for (ssize_t sent = 0; !text.empty() && (sent = ::write(STDOUT_FILENO, text.data(), text.size())) > 0;) {
      text.remove_prefix(sent);
    }
  }

  // The second screen, with no cursor and no wrapping.
  static void enter() {
    termios raw = before_;
    raw.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    if (has_keys_) ::tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    put("\x1b[?1049h\x1b[?25l\x1b[?7l");
  }

  static void leave() {
    put("\x1b[?7h\x1b[?25h\x1b[?1049l");
    if (has_keys_) ::tcsetattr(STDIN_FILENO, TCSANOW, &before_);
  }

  static void on_signal(int number) {
    is_stale_ = 1;
    if (number == SIGWINCH) return;
    leave();
    if (number != SIGTSTP) std::signal(number, SIG_DFL);
    std::raise(number == SIGTSTP ? SIGSTOP : number);
    if (number == SIGTSTP) enter();
  }

  static inline termios before_{};
  static inline bool has_keys_ = false;
  static inline volatile std::sig_atomic_t is_stale_ = 0;
  std::vector<std::string> shown_;
};

}  // namespace monitor::cli
