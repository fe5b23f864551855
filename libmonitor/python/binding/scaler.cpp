// The loss scaler's policies, and the layout of the structs that Python keeps as bytes.
#include <boost/pfr.hpp>
#include <cstring>

#include "libmonitor/python/binding/errors.hpp"
#include "libmonitor/python/binding/module.hpp"

namespace monitor::python {
namespace {

// By name, each field's offset and dtype.
template <typename Struct>
nb::dict fields_of() {
  nb::dict fields;
  const Struct example{};
  boost::pfr::for_each_field_with_name(example, [&]<typename T>(std::string_view name, const T& field) {
    static_assert(std::is_arithmetic_v<T>);
    const std::string kind = std::is_floating_point_v<T> ? "float" : std::is_signed_v<T> ? "int" : "uint";
    const auto offset = reinterpret_cast<const char*>(&field) - reinterpret_cast<const char*>(&example);
    fields[nb::str(name.data(), name.size())] =
        nb::make_tuple(offset, (kind + std::to_string(8 * sizeof(T))).c_str());
  });
  return fields;
}

nb::bytes bytes_of(const monitor_scaler& scaler) { return nb::bytes(&scaler, sizeof(scaler)); }

nb::bytes advance(const nb::bytes& state, bool overflow) {
  monitor_scaler scaler{};
  if (state.size() != sizeof(scaler)) throw nb::value_error("these bytes are not a monitor_scaler");
  std::memcpy(&scaler, state.data(), sizeof(scaler));
  monitor_scaler_advance(&scaler, overflow ? 1 : 0);
  return bytes_of(scaler);
}

}  // namespace

void bind_scaler(nb::module_& module) {
  module.attr("SCALER_BYTES") = sizeof(monitor_scaler);
  module.attr("SCALER_FIELDS") = fields_of<monitor_scaler>();
  module.attr("VERDICT_BYTES") = sizeof(monitor_verdict);
  module.attr("VERDICT_FIELDS") = fields_of<monitor_verdict>();
  module.def("default_scaler", [](int policy) { return bytes_of(monitor_scaler_for(policy)); });
  module.def("advance_scaler", advance);
}

}  // namespace monitor::python
