#include <monitor/monitor.h>
#include <nanobind/nanobind.h>

NB_MODULE(_native, module) { module.def("version", &monitor_version); }
