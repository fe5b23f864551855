#include "libmonitor/query/json.hpp"

#include <boost/pfr.hpp>
#include <cmath>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "libmonitor/query/explanation.hpp"

namespace monitor::query {
namespace {

using Node = nlohmann::ordered_json;

template <class T, template <class...> class Template>
constexpr bool kIs = false;
template <template <class...> class Template, class... Arguments>
constexpr bool kIs<Template<Arguments...>, Template> = true;

template <class T>
constexpr bool kIsReal = std::is_same_v<T, double> || std::is_same_v<T, std::optional<double>>;

std::string non_finite_key(std::string_view key) { return std::string(key) + "_non_finite"; }

template <class T>
Node encode(const T& value);

template <class Row>
void encode_fields(const Row& row, Node& object) {
  boost::pfr::for_each_field_with_name(row, [&]<class T>(std::string_view key, const T& field) {
    if constexpr (std::is_same_v<T, kernels::Figures>) {
      encode_fields(field, object);
    } else {
      object[key] = encode(field);  // the library writes a non-finite number as null
    }
    if constexpr (kIsReal<T>) {
      const double number = std::optional<double>(field).value_or(0);
      if (std::isnan(number)) object[non_finite_key(key)] = "nan";
      if (std::isinf(number)) object[non_finite_key(key)] = number > 0 ? "inf" : "-inf";
    }
  });
}

template <class T>
Node encode(const T& value) {
  if constexpr (kIs<T, std::optional>) {
    return value ? encode(*value) : Node();
  } else if constexpr (kIs<T, std::vector>) {
    Node array = Node::array();
    for (const auto& element : value) array.push_back(encode(element));
    return array;
  } else if constexpr (model::Named<T>) {
    return name_of(value);
  } else if constexpr (std::is_aggregate_v<T>) {
    Node object = Node::object();
    object.get_ref<Node::object_t&>().reserve(boost::pfr::tuple_size_v<T>);
    encode_fields(value, object);
    return object;
  } else {
    return value;
  }
}

template <class T>
T decode(const Node& node);

template <class T>
T decode_field(const Node& object, std::string_view key) {
  if constexpr (std::is_same_v<T, kernels::Figures>) {
    return decode<T>(object);
  } else {
    const Node& node = object.at(key);
    if constexpr (kIsReal<T>) {
      const auto spelled = node.is_null() ? object.find(non_finite_key(key)) : object.end();
      if (spelled != object.end()) return std::stod(spelled->template get<std::string>());
    }
    return decode<T>(node);
  }
}

template <class T>
T decode(const Node& node) {
  if constexpr (kIs<T, std::optional>) {
    return node.is_null() ? T() : T(decode<typename T::value_type>(node));
  } else if constexpr (kIs<T, std::vector>) {
    T list;
    for (const Node& element : node.get_ref<const Node::array_t&>()) {
      list.push_back(decode<typename T::value_type>(element));
    }
    return list;
  } else if constexpr (model::Named<T>) {
    if (const auto value = model::named<T>(node.get<std::string>())) return *value;
    throw std::runtime_error("unknown name " + node.dump());
  } else if constexpr (std::is_aggregate_v<T>) {
    T row;
    boost::pfr::for_each_field_with_name(row, [&]<class Field>(std::string_view key, Field& field) {
      field = decode_field<Field>(node, key);
    });
    return row;
  } else if constexpr (std::is_same_v<T, double>) {
    return node.is_null() ? std::numeric_limits<double>::quiet_NaN() : node.get<double>();
  } else {
    return node.get<T>();
  }
}

}  // namespace

template <class Value>
std::string Json<Value>::write(const Value& value) {
  return encode(value).dump(-1, ' ', false, Node::error_handler_t::replace);
}

template <class Value>
Value Json<Value>::read(std::string_view text) {
  return decode<Value>(Node::parse(text));
}

template struct Json<std::string>;
template struct Json<Failure>;
template struct Json<Status>;
template struct Json<Series>;
template struct Json<StepTensors>;
template struct Json<RunRow>;
template struct Json<StepRow>;
template struct Json<TensorRow>;
template struct Json<ScaleDecision>;
template struct Json<Alert>;
template struct Json<Explanation>;
template struct Json<RangeRow>;
template struct Json<Rule>;
template struct Json<std::vector<RunRow>>;
template struct Json<std::vector<StepRow>>;
template struct Json<std::vector<ScaleDecision>>;
template struct Json<std::vector<Alert>>;
template struct Json<std::vector<Rule>>;

}  // namespace monitor::query
