// The history's primitives: little-endian fixed-width numbers, and what is built from them.
//
// Encoder and Decoder are called alike, so one function states a layout for both. A struct's layout is
// `fields(io, value)`, found by argument-dependent lookup. Every struct is stored behind its length, so a
// layout can grow at its end: a field that an older file lacks keeps its default, and one that a newer file
// adds is passed over.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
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

  // Whatever `write` adds, behind its length.
  void framed(const auto& write) {
    const std::size_t start = bytes_.size();
    put(std::uint32_t{0});
    write();
    const auto length = static_cast<std::uint32_t>(bytes_.size() - start - sizeof(std::uint32_t));
    std::memcpy(&bytes_[start], &length, sizeof(length));
  }

 private:
  template <class T>
  void put(const T& value) {
    if constexpr (Fixed<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof(T));
    } else {
      framed([&] { fields(*this, value); });
    }
  }
  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  template <class T>
  void put(const std::shared_ptr<const T>& value) {
    put(*value);
  }
  template <class T>
  void put(const std::vector<T>& values) {
    put(static_cast<std::uint32_t>(values.size()));
    if constexpr (Fixed<T>) {
      bytes_.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
    } else {
      for (const T& value : values) put(value);
    }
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

  // Leaves alone the values that lie past the end.
  template <class... Values>
  void operator()(Values&... values) {
    ((at_end() ? void() : get(values)), ...);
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

  // The bytes of the next struct or text.
  std::string_view frame() { return take(next<std::uint32_t>()); }

  [[nodiscard]] bool at_end() const { return rest_.empty(); }

 private:
  template <class T>
  void get(T& value) {
    if constexpr (Fixed<T>) {
      std::memcpy(&value, &take(sizeof(T)).front(), sizeof(T));
    } else {
      Decoder inner(frame());
      fields(inner, value);
    }
  }
  template <class T>
  void get(std::optional<T>& value) {
    value = next<bool>() ? std::optional(next<T>()) : std::nullopt;
  }
  template <class T>
  void get(std::shared_ptr<const T>& value) {
    value = std::make_shared<const T>(next<T>());
  }
  template <class T>
  void get(std::vector<T>& values) {
    const std::size_t count = next<std::uint32_t>();
    if constexpr (Fixed<T>) {
      const std::string_view bytes = take(count * sizeof(T));
      values.resize(count);
      bytes.copy(reinterpret_cast<char*>(values.data()), bytes.size());
    } else {
      values.clear();
      while (values.size() < count) get(values.emplace_back());
    }
  }
  void get(std::string& text) { text = frame(); }
  void get(bool& flag) { flag = take(1)[0] != 0; }

  std::string_view rest_;
};

}  // namespace monitor::history
