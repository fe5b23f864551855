// Strict reading of YAML values. Whatever is wrong throws a BadConfig with the file and the line.
#pragma once

#include <yaml-cpp/yaml.h>

#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace monitor::daemon {

using Words = std::vector<std::string_view>;

// "a, b or c"
std::string either(const Words& words);

// A value and the key that it stands under.
class Setting {
 public:
  using Fields = std::map<std::string, Setting>;

  static Setting parse(const std::string& text, const std::string& origin);
  // A document of these entries alone.
  static std::string dump(const Fields& fields);

  // A mapping's entries with `<<` merges resolved. A key must be one of `known`, and be given once.
  // A document may have further keys that only define anchors: `x-NAME`, or any whose anchor is used.
  [[nodiscard]] Fields fields(const Words& known) const;
  [[nodiscard]] std::vector<Setting> items(const std::string& item_name) const;
  [[nodiscard]] std::vector<Setting> one_or_more() const;  // a list's items, or else this value

  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::vector<std::string> texts() const;  // one, or a list
  [[nodiscard]] double number(double least = std::numeric_limits<double>::lowest()) const;
  [[nodiscard]] std::uint64_t integer(std::uint64_t least) const;
  [[nodiscard]] std::uint64_t positive_integer() const { return integer(1); }
  [[nodiscard]] bool flag() const;
  [[nodiscard]] std::size_t choice(const Words& words) const;  // in any letter case

  [[noreturn]] void refuse(const std::string& cause) const;

 private:
  Setting(std::string origin, std::string key, const YAML::Mark& mark, const YAML::Node& value);
  void collect(const Words& known, Fields& fields) const;
  [[noreturn]] void refuse_value(const std::string& expected) const;

  std::string origin_;
  std::string key_;
  YAML::Mark mark_;
  const YAML::Node value_;                // assigning to a Node would change the document
  std::optional<std::set<int>> aliased_;  // of a document: where the nodes are that aliases refer to
};

}  // namespace monitor::daemon
