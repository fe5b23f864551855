// libmonitor._native: Python's objects on one side, the C API on the other.
#include "libmonitor/python/binding/module.hpp"

#include <dlfcn.h>

#include <cstring>

#include "libmonitor/python/binding/errors.hpp"

namespace monitor::python {
namespace {

void translate(const std::exception_ptr& thrown, void* error_type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Failure& failure) {
    // The text may quote a name that was cut in the middle of a character.
    const auto text = nb::steal(PyUnicode_DecodeUTF8(failure.what(), std::strlen(failure.what()), "replace"));
    PyErr_SetObject(
        failure.result == MONITOR_ERROR_ARGUMENT ? PyExc_ValueError : static_cast<PyObject*>(error_type),
        text.ptr());
  }
}

nb::bytes library_path() {
  Dl_info found{};
  ::dladdr(monitor_version(), &found);
  return nb::bytes(found.dli_fname);
}

}  // namespace
}  // namespace monitor::python

NB_MODULE(_native, module) {
  using namespace monitor::python;
  // A daemon thread may still hold a run when the interpreter ends.
  nb::set_leak_warnings(false);
  PyObject* const error =
      PyErr_NewExceptionWithDoc("libmonitor.Error", "A bad config, an unusable GPU, or a query that failed.",
                                PyExc_RuntimeError, nullptr);
  module.attr("Error") = nb::handle(error);
  nb::register_exception_translator(translate, error);
  module.def("version", &monitor_version);
  module.def("library_path", library_path);
  bind_checks(module);
  bind_memory(module);
  bind_reductions(module);
  bind_run(module);
  bind_scaler(module);
  bind_scan(module);
}
