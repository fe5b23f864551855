// The history's primitives: little-endian fixed-width numbers, and what is built from them.
//
// Encoder and Decoder are called alike, so one function states a layout for both. A struct's layout is
// `fields(io, value)`, found by argument-dependent lookup.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace monitor::history {

static_assert(std::endian::native == std::endian::little);

template <class T>
concept Fixed = std::is_arithmetic_v<T> || std::is_enum_v<T>;

// The type T, const or not.
template <class Value, class T>
concept Is = std::is_same_v<std::remove_const_t<Value>, T>;

class Encoder {
 public:
  explicit Encoder(std::string& bytes) : bytes_(bytes) {}

  template <class... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }

 private:
  template <class T>
  void put(const T& value) {
    if constexpr (Fixed<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof(T));
    } else {
      fields(*this, value);
    }
  }
  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  template <class T>
  void put(const std::vector<T>& values) {
    put(static_cast<std::uint32_t>(values.size()));
    for (const T& value : values) put(value);
  }
  void put(const std::string& text) {
    put(static_cast<std::uint32_t>(text.size()));
    bytes_ += text;
  }

  std::string& bytes_;
};

// Never reads past its input, whatever that holds.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  template <class... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }

  template <class T>
  T next() {
    T value{};
    get(value);
    return value;
  }

  std::string_view take(std::size_t size) {
    if (size > rest_.size()) throw std::runtime_error("a block ends too early");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  [[nodiscard]] bool at_end() const { return rest_.empty(); }

 private:
  template <class T>
  void get(T& value) {
    if constexpr (Fixed<T>) {
      take(sizeof(T)).copy(reinterpret_cast<char*>(&value), sizeof(T));
    } else {
      fields(*this, value);
    }
  }
  template <class T>
  void get(std::optional<T>& value) {
    if (next<bool>()) value = next<T>();
  }
  template <class T>
  void get(std::vector<T>& values) {
    for (auto left = next<std::uint32_t>(); left > 0; --left) values.push_back(next<T>());
  }
  void get(std::string& text) { text = take(next<std::uint32_t>()); }
  void get(bool& flag) { flag = take(1)[0] != 0; }

  std::string_view rest_;
};

}  // namespace monitor::history
