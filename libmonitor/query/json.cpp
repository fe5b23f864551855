#include "libmonitor/query/json.hpp"

#include <rapidjson/document.h>
#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/writer.h>

#include <algorithm>
#include <boost/pfr.hpp>
#include <charconv>
#include <cmath>
#include <stdexcept>

#include "libmonitor/model/text.hpp"
#include "libmonitor/query/columns.hpp"
#include "libmonitor/query/explanation.hpp"
#include "libmonitor/query/ranks.hpp"
#include "libmonitor/query/replay.hpp"
#include "libmonitor/query/trends.hpp"

namespace monitor::query {
namespace {

using Node = rapidjson::Value;

template <class T, template <class...> class Template>
constexpr bool kIs = false;
template <template <class...> class Template, class... Arguments>
constexpr bool kIs<Template<Arguments...>, Template> = true;

template <class T>
constexpr bool kIsReal = std::is_same_v<T, double> || std::is_same_v<T, std::optional<double>>;

std::string non_finite_key(std::string_view key) { return std::string(key) + "_non_finite"; }

template <class T>
concept Number = std::is_arithmetic_v<T> && !std::is_same_v<T, bool>;

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
}

std::string as_utf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    rapidjson::MemoryStream in(text.data(), text.size());
    unsigned code_point = 0;
    const bool is_valid = rapidjson::UTF8<>::Decode(in, &code_point);
    valid += is_valid ? text.substr(0, in.Tell()) : "\xEF\xBF\xBD";
    text.remove_prefix(is_valid ? in.Tell() : 1);
  }
  return valid;
}

class Encoder {
 public:
  explicit Encoder(Form form) : form_(form) {}

  template <class T>
  void put(const T& value) {
    if constexpr (kIs<T, std::optional>) {
      value ? put(*value) : void(out_.Null());
    } else if constexpr (kIs<T, std::vector>) {
      put_list(value);
    } else if constexpr (model::Named<T>) {
      put_text(name_of(value));
    } else if constexpr (std::is_aggregate_v<T>) {
      out_.StartObject();
      put_fields(value);
      out_.EndObject();
    } else if constexpr (std::is_same_v<T, bool>) {
      out_.Bool(value);
    } else if constexpr (Number<T>) {
      put_number(value);
    } else {
      is_ascii(value) ? put_text(value) : put_unicode(as_utf8(value));
    }
  }

  [[nodiscard]] std::string text() const {
    std::string all;
    std::size_t size = text_.GetSize() + 1;
    for (const std::string_view list : lists_) size += list.size();
    all.reserve(size);
    all.append(text_.GetString(), text_.GetSize());
    if (!lists_.empty()) all += '\n';
    for (const std::string_view list : lists_) all += list;
    return all;
  }

 private:
  void put_text(std::string_view text) { out_.String(text.data(), static_cast<unsigned>(text.size())); }

  // JSON allows controls past ASCII as they are, but a terminal obeys some of them.
  void put_unicode(const std::string& text) {
    if (model::printable(text) == text) return put_text(text);
    rapidjson::StringBuffer escaped;
    rapidjson::Writer<rapidjson::StringBuffer, rapidjson::UTF8<>, rapidjson::ASCII<>>(escaped).String(
        text.data(), static_cast<unsigned>(text.size()));
    out_.RawValue(escaped.GetString(), escaped.GetSize(), rapidjson::kStringType);
  }

  // As Python writes it: the fewest digits that give it back, and a point or an exponent in a real one.
  template <Number T>
  void put_number(T number) {
    if (!std::isfinite(number)) return void(out_.Null());
    std::array<char, 32> digits{};
    char* end = nullptr;
    if constexpr (std::is_floating_point_v<T>) {
      const bool is_plain = number == 0 || (std::abs(number) >= 1e-4 && std::abs(number) < 1e16);
      const auto format = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
      end = std::to_chars(digits.begin(), digits.end(), number, format).ptr;
      if (is_plain && number == std::trunc(number)) end = std::ranges::copy(std::string_view(".0"), end).out;
    } else {
      end = std::to_chars(digits.begin(), digits.end(), number).ptr;
    }
    out_.RawValue(digits.data(), end - digits.data(), rapidjson::kNumberType);
  }

  template <class T>
  void put_list(const std::vector<T>& list) {
    if constexpr (Number<T>) {
      if (form_ == Form::packed && !list.empty()) {
        lists_.emplace_back(reinterpret_cast<const char*>(list.data()), list.size() * sizeof(T));
        return put_number(list.size());
      }
    }
    out_.StartArray();
    for (const T& element : list) put(element);
    out_.EndArray();
  }

  void put_spelling(std::string_view key, double number) {
    if (std::isfinite(number)) return;
    put_text(non_finite_key(key));
    put_text(std::isnan(number) ? "nan" : number > 0 ? "inf" : "-inf");
  }

  template <class Row>
  void put_fields(const Row& row) {
    boost::pfr::for_each_field_with_name(row, [&]<class T>(std::string_view key, const T& field) {
      if constexpr (std::is_same_v<T, kernels::Figures>) {
        put_fields(field);
      } else {
        put_text(key);
        put(field);
      }
      if constexpr (kIsReal<T>) put_spelling(key, std::optional<double>(field).value_or(0));
    });
  }

  Form form_;
  rapidjson::StringBuffer text_;
  rapidjson::Writer<rapidjson::StringBuffer> out_{text_};
  std::vector<std::string_view> lists_;  // of the value that is being written
};

void expect(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(std::string("expected ") + what);
}

std::string_view text_of(const Node& node) {
  expect(node.IsString(), "a text or a number");
  return {node.GetString(), node.GetStringLength()};
}

// Finds an object's members, and at once when they are asked for in the order of their writing.
class Members {
 public:
  explicit Members(const Node& object) : object_(object) { expect(object.IsObject(), "an object"); }

  const Node* find(std::string_view key) {
    for (std::size_t tries = object_.MemberCount(); tries > 0; --tries) {
      const auto member =
          object_.MemberBegin() + static_cast<std::ptrdiff_t>(next_++ % object_.MemberCount());
      if (text_of(member->name) == key) return &member->value;
    }
    return nullptr;
  }

  // Whether the member after the last one found begins with this key, as a spelling does.
  [[nodiscard]] bool may_follow(std::string_view key) const {
    const auto member = object_.MemberBegin() + static_cast<std::ptrdiff_t>(next_ % object_.MemberCount());
    return text_of(member->name).starts_with(key);
  }

 private:
  const Node& object_;
  std::size_t next_ = 0;
};

// Numbers arrive as their digits, since the standard library reads those exactly.
class Decoder {
 public:
  Decoder(std::string_view lists, Missing missing) : lists_(lists), missing_(missing) {}

  template <class T>
  void get(const Node& node, T& value) {
    if constexpr (kIs<T, std::optional>) {
      node.IsNull() ? value.reset() : get(node, value.emplace());
    } else if constexpr (kIs<T, std::vector>) {
      get_list(node, value);
    } else if constexpr (model::Named<T>) {
      const auto known = model::named<T>(text_of(node));
      if (!known) throw std::runtime_error("unknown name " + std::string(text_of(node)));
      value = *known;
    } else if constexpr (std::is_aggregate_v<T>) {
      Members members(node);
      get_fields(members, value);
    } else if constexpr (std::is_same_v<T, bool>) {
      expect(node.IsBool(), "true or false");
      value = node.GetBool();
    } else if constexpr (Number<T>) {
      value = number_of<T>(node);
    } else {
      value = text_of(node);
    }
  }

 private:
  template <Number T>
  static T number_of(const Node& node) {
    if (std::is_floating_point_v<T> && node.IsNull()) return std::numeric_limits<T>::quiet_NaN();
    const std::string_view digits = text_of(node);
    T number{};
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
    expect(error == std::errc() && end == digits.end(), "a number in range");
    return number;
  }

  template <class T>
  void get_list(const Node& node, std::vector<T>& list) {
    if constexpr (Number<T>) {
      if (!node.IsArray()) {
        const auto count = number_of<std::size_t>(node);
        expect(count <= lists_.size() / sizeof(T), "more packed numbers");
        list.resize(count);
        lists_.remove_prefix(lists_.copy(reinterpret_cast<char*>(list.data()), count * sizeof(T)));
        return;
      }
    }
    expect(node.IsArray(), "a list");
    list.clear();
    list.reserve(node.Size());
    for (const Node& element : node.GetArray()) {
      T value{};
      get(element, value);
      list.push_back(std::move(value));
    }
  }

  const Node* member(Members& members, std::string_view key) const {
    const Node* node = members.find(key);
    if (node == nullptr && missing_ == Missing::refused)
      throw std::runtime_error("no field " + std::string(key));
    return node;
  }

  template <class Row>
  void get_fields(Members& members, Row& row) {
    boost::pfr::for_each_field_with_name(row, [&]<class T>(std::string_view key, T& field) {
      if constexpr (std::is_same_v<T, kernels::Figures>) {
        get_fields(members, field);
      } else if (const Node* node = member(members, key)) {
        if constexpr (kIsReal<T>) {
          const Node* spelling =
              node->IsNull() && members.may_follow(key) ? members.find(non_finite_key(key)) : nullptr;
          if (spelling != nullptr) node = spelling;
        }
        get(*node, field);
      }
    });
  }

  std::string_view lists_;
  Missing missing_;
};

// Its nodes point into its copy of the text.
struct Parsed {
  explicit Parsed(std::string_view whole) {
    constexpr unsigned kFlags = rapidjson::kParseInsituFlag | rapidjson::kParseNumbersAsStringsFlag |
                                rapidjson::kParseStopWhenDoneFlag | rapidjson::kParseIterativeFlag;
    text = whole;
    rapidjson::InsituStringStream in(text.data());
    if (document.ParseStream<kFlags>(in).HasParseError()) {
      throw std::runtime_error(rapidjson::GetParseError_En(document.GetParseError()));
    }
    lists = whole.substr(std::min(whole.size(), in.Tell() + 1));
  }

  std::string text;
  rapidjson::Document document;
  std::string_view lists;
};

}  // namespace

bool reads_alike(std::string_view a, std::string_view b) {
  return a == b || (!is_ascii(a) && !is_ascii(b) && as_utf8(a) == as_utf8(b));
}

template <class Value>
std::string Json<Value>::write(const Value& value, Form form) {
  if constexpr (std::is_same_v<Value, std::vector<StepRow>>) {
    if (form == Form::packed) return Json<StepColumns>::write(columns_of(value), form);
  }
  Encoder encoder(form);
  encoder.put(value);
  return encoder.text();
}

template <class Value>
Value Json<Value>::read(std::string_view text, Missing missing) {
  if constexpr (std::is_same_v<Value, std::vector<StepRow>>) {
    if (text.starts_with('{')) return rows_of(Json<StepColumns>::read(text, missing));
  }
  const Parsed parsed(text);
  Value value{};
  Decoder(parsed.lists, missing).get(parsed.document, value);
  return value;
}

template struct Json<std::string>;
template struct Json<Failure>;
template struct Json<Status>;
template struct Json<Series>;
template struct Json<ScalarSeries>;
template struct Json<Grid>;
template struct Json<TrendRow>;
template struct Json<Distribution>;
template struct Json<StepTensors>;
template struct Json<RunRow>;
template struct Json<StepRow>;
template struct Json<TensorRow>;
template struct Json<ScaleDecision>;
template struct Json<Alert>;
template struct Json<Explanation>;
template struct Json<RangeRow>;
template struct Json<Rule>;
template struct Json<Replay>;
template struct Json<RankSeries>;
template struct Json<RankRow>;
template struct Json<std::vector<FileRow>>;
template struct Json<std::vector<RunRow>>;
template struct Json<std::vector<StepRow>>;
template struct Json<std::vector<ScaleDecision>>;
template struct Json<std::vector<Alert>>;
template struct Json<std::vector<Rule>>;

}  // namespace monitor::query
