#include "libmonitor/model/text.hpp"

#include "kernels/core/formatted.hpp"

namespace monitor::model {

std::string printable(std::string_view text) {
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const auto next = static_cast<unsigned char>(i + 1 < text.size() ? text[i + 1] : '\0');
    if (byte < 0x20 || byte == 0x7F) {
      result += formatted("\\x{:02x}", byte);
    } else if (byte == 0xC2 && next >= 0x80 && next < 0xA0) {  // the C1 controls, in UTF-8
      result += formatted("\\u{:04x}", next);
      ++i;
    } else {
      result += text[i];
    }
  }
  return result;
}

std::string bracketed(std::span<const std::int64_t> numbers) {
  std::string list;
  for (const std::int64_t number : numbers) list += (list.empty() ? "" : ", ") + std::to_string(number);
  return "[" + list + "]";
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return formatted("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string listed(std::span<const std::string> items) {
  std::string list;
  for (std::size_t i = 0; i < items.size(); ++i) {
    list += (i == 0 ? "" : i + 1 < items.size() ? ", " : " and ") + items[i];
  }
  return list;
}

std::string percent(double share) {
  if (share > 0 && share < 1e-5) return "under 0.001%";
  if (share > 0.9999 && share < 1) return "over 99.99%";
  return share > 0.99 ? formatted("{:.4g}%", 100 * share) : formatted("{:.2g}%", 100 * share);
}

}  // namespace monitor::model
