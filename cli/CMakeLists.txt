find_package(CLI11 REQUIRED)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report.css)
file(READ report.css REPORT_STYLE)
configure_file(report_style.hpp.in generated/report_style.hpp @ONLY)

monitor_program(
  monitorctl
  SOURCES columns.cpp commands.cpp explain.cpp main.cpp ranks.cpp table.cpp
          doctor.cpp trial.cpp
          export.cpp tensorboard.cpp
          report.cpp svg.cpp
          screen.cpp watch.cpp
  LINK monitor_plot Boost::headers CLI11::CLI11 ${CMAKE_DL_LIBS})
target_include_directories(monitorctl PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
# `doctor` loads the library that trainers would.
target_compile_definitions(monitorctl PRIVATE MONITOR_LIBRARY_PATH="lib/$<TARGET_SONAME_FILE_NAME:monitor>")
monitor_compile_small(doctor.cpp main.cpp trial.cpp)
