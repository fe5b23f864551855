// The parts of libmonitor._native.
#pragma once

#include <nanobind/nanobind.h>

namespace monitor::python {

void bind_checks(nanobind::module_& module);
void bind_memory(nanobind::module_& module);
void bind_reductions(nanobind::module_& module);
void bind_run(nanobind::module_& module);
void bind_scaler(nanobind::module_& module);
void bind_scan(nanobind::module_& module);

}  // namespace monitor::python
