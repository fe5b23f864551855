#include "daemon/config/setting.hpp"

#include <yaml-cpp/eventhandler.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <cmath>
#include <optional>
#include <set>
#include <sstream>

#include "daemon/ingest/sink.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/model/spelling.hpp"

namespace monitor::daemon {
namespace {

constexpr std::size_t kMaxTextBytes = 1023;
constexpr std::size_t kMaxItems = 1000;
constexpr std::size_t kQuotedBytes = 60;
constexpr double kMaxInteger = 1e9;
// What aliases may add, were they written out. It bounds the work and memory of reading, merges included.
constexpr std::size_t kMaxAliasedBytes = std::size_t{1} << 20;

std::string quoted(const YAML::Node& node) {
  if (node.IsNull()) return "empty";
  if (!node.IsScalar()) return node.IsMap() ? "a mapping" : "a list";
  const std::string& text = node.Scalar();
  if (text.contains("://")) return "a URL";  // a webhook's is a secret
  return formatted("'{}{}'", text.substr(0, kQuotedBytes), text.size() > kQuotedBytes ? "..." : "");
}

struct TooManyAliases {
  YAML::Mark mark;
};

// Notes what YAML::Load does not tell.
struct Marks : YAML::EventHandler {
  using Style = YAML::EmitterStyle::value;

  struct Node {
    YAML::anchor_t anchor = 0;
    int position = 0;
    std::size_t bytes = 0;  // written out, with a separator for each value
  };

  void OnDocumentStart(const YAML::Mark& mark) override { start = mark; }
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t id,
                const std::string& text) override {
    if (!content) content = mark;
    add({id, mark.pos, text.size() + 2});
  }
  void OnNull(const YAML::Mark& mark, YAML::anchor_t id) override { add({id, mark.pos, 2}); }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t id, Style) override {
    open.push_back({id, mark.pos, 2});
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t id, Style) override {
    open.push_back({id, mark.pos, 2});
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t id) override {
    const auto found = anchors.find(id);  // one that is still open holds this alias, and so has no end
    if (found == anchors.end()) throw TooManyAliases{mark};
    aliased_bytes += found->second.bytes;
    if (aliased_bytes > kMaxAliasedBytes) throw TooManyAliases{mark};
    aliased.insert(found->second.position);
    add({.bytes = found->second.bytes});
  }
  void OnSequenceEnd() override { OnMapEnd(); }
  void OnMapEnd() override {
    const Node whole = open.back();
    open.pop_back();
    add(whole);
  }
  void OnDocumentEnd() override { anchors.clear(); }

  void add(const Node& node) {
    if (node.anchor != YAML::NullAnchor) anchors[node.anchor] = node;
    if (!open.empty()) open.back().bytes += node.bytes;
  }

  YAML::Mark start;                   // of the latest document
  std::optional<YAML::Mark> content;  // its first scalar
  std::vector<Node> open;
  std::map<YAML::anchor_t, Node> anchors;
  std::set<int> aliased;
  std::size_t aliased_bytes = 0;
};

// YAML::Load would ignore it. YAML::LoadAll will not do: it reads a stray comma as endless empty documents.
std::optional<YAML::Mark> find_second_document(const std::string& text, Marks& marks) {
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  for (int previous_start = -1; parser.HandleNextDocument(marks); marks.content.reset()) {
    if (marks.start.pos == previous_start) throw YAML::ParserException(marks.start, "unexpected character");
    if (previous_start >= 0 && marks.content) return marks.content;
    previous_start = marks.start.pos;
  }
  return std::nullopt;
}

// The usual causes of the parser's errors, which its own words do not name.
std::string hint_for(const YAML::Exception& error, const std::string& text) {
  std::istringstream lines(text);
  std::string line;
  for (int number = 0; number <= error.mark.line && std::getline(lines, line);) ++number;
  if (line.find('\t') < line.find_first_not_of(" \t")) return "; indent with spaces, not tabs";
  const bool is_alias = error.msg.contains("anchor") || error.msg.contains("alias");
  return is_alias ? "; a pattern that begins with * needs quotes" : "";
}

// Also as Python and YAML 1.1 write it: 1_000.
bool read_number(const YAML::Node& node, double& number) {
  std::string text = node.Scalar();
  std::erase(text, '_');
  return YAML::convert<double>::decode(YAML::Node(text), number) && std::isfinite(number);
}

}  // namespace

std::string either(const Words& words) {
  std::string list;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (i > 0) list += i + 1 == words.size() ? " or " : ", ";
    list += words[i];
  }
  return list;
}

Setting::Setting(std::string origin, std::string key, const YAML::Mark& mark, const YAML::Node& value)
    : origin_(std::move(origin)), key_(std::move(key)), mark_(mark), value_(value) {}

Setting Setting::parse(const std::string& text, const std::string& origin) {
  const auto document = [&](const YAML::Mark& mark, const YAML::Node& node) {
    return Setting(origin, "the config", mark, node);
  };
  try {
    Marks marks;
    if (const auto second = find_second_document(text, marks)) {
      document(*second, {}).refuse("a second YAML document begins here: remove the '---' before it");
    }
    const YAML::Node root = YAML::Load(text);
    Setting whole = document(root.Mark(), root);
    whole.aliased_ = std::move(marks.aliased);
    return whole;
  } catch (const TooManyAliases& error) {
    document(error.mark, {})
        .refuse(
            formatted("written out, the aliases up to here take more than {} MiB", kMaxAliasedBytes >> 20));
  } catch (const YAML::Exception& error) {
    document(error.mark, {}).refuse("not valid YAML: " + error.msg + hint_for(error, text));
  }
}

std::string Setting::dump(const Fields& fields) {
  YAML::Emitter out;
  out << YAML::BeginMap;
  for (const auto& [key, field] : fields) out << YAML::Key << key << YAML::Value << field.value_;
  return (out << YAML::EndMap).c_str();
}

void Setting::refuse(const std::string& cause) const {
  throw BadConfig(formatted("{}:{}: {}", origin_, std::max(mark_.line, 0) + 1, cause));
}

void Setting::refuse_value(const std::string& expected) const {
  refuse(formatted("{} is {}, but must be {}", key_, quoted(value_), expected));
}

Setting::Fields Setting::fields(const Words& known) const {
  Fields fields;
  collect(known, fields);
  return fields;
}

// As YAML has it, a mapping's own keys win over merged ones, and earlier merges over later.
void Setting::collect(const Words& known, Fields& fields) const {
  if (value_.IsNull()) return;
  if (!value_.IsMap()) refuse_value("a mapping with the keys " + either(known));
  std::set<std::string> seen;
  std::vector<Setting> merged;
  for (const auto& entry : value_) {
    const std::string& key = entry.first.Scalar();
    const Setting field(origin_, key, entry.first.Mark(), entry.second);
    if (!seen.insert(key).second) field.refuse(formatted("the key '{}' is given twice: remove one", key));
    if (key == "<<") {
      merged = entry.second.IsSequence() ? field.items(key) : std::vector{field};
    } else if (std::ranges::contains(known, key)) {
      fields.emplace(key, field);
    } else if (!aliased_ || !(key.starts_with("x-") || aliased_->contains(entry.second.Mark().pos))) {
      const std::string guess = model::did_you_mean(key, known);
      field.refuse(formatted("unknown key {} in {}{}", quoted(entry.first), key_,
                             guess.empty() ? ": use " + either(known) : guess));
    }
  }
  for (const Setting& base : merged) base.collect(known, fields);
}

std::vector<Setting> Setting::items(const std::string& item_name) const {
  if (!value_.IsNull() && !value_.IsSequence()) refuse_value("a list, each item beginning with '- '");
  if (value_.size() > kMaxItems) refuse(formatted("{} has more than {} items", key_, kMaxItems));
  std::vector<Setting> items;
  for (const YAML::Node& item : value_) items.push_back({origin_, item_name, item.Mark(), item});
  return items;
}

std::vector<Setting> Setting::one_or_more() const {
  return value_.IsSequence() ? items(key_) : std::vector{*this};
}

std::vector<std::string> Setting::texts() const {
  std::vector<std::string> texts;
  for (const Setting& item : one_or_more()) texts.push_back(item.text());
  return texts;
}

std::string Setting::text() const {
  const std::string& text = value_.Scalar();
  if (text.empty() || text.size() > kMaxTextBytes || text.contains('\0')) {
    refuse_value(formatted("text of 1 to {} bytes", kMaxTextBytes));
  }
  return text;
}

double Setting::number(double least) const {
  double number = 0;
  if (!read_number(value_, number)) refuse_value("a finite number such as 1000, 0.5 or 1e-4");
  if (number < least) refuse_value(formatted("at least {}", least));
  return number;
}

std::uint64_t Setting::integer(std::uint64_t least) const {
  double number = 0;
  if (!read_number(value_, number) || number != std::floor(number) || number < static_cast<double>(least) ||
      number > kMaxInteger) {
    refuse_value(formatted("a whole number from {} to {:.0f}", least, kMaxInteger));
  }
  return static_cast<std::uint64_t>(number);
}

bool Setting::flag() const {
  bool flag = false;
  if (!YAML::convert<bool>::decode(value_, flag)) refuse_value("true or false");
  return flag;
}

std::size_t Setting::choice(const Words& words) const {
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (boost::iequals(words[i], value_.Scalar())) return i;
  }
  refuse_value(either(words) + model::did_you_mean(value_.Scalar(), words));
}

}  // namespace monitor::daemon
