find_package(Catch2 3 REQUIRED)
include(Catch)
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared) # one copy in a bundle, not one for each program

# monitor_test(NAME [ALONE] SOURCES file... [LINK lib...]): a Catch2 program, each of whose cases is a CTest test.
# Cases named "... - Gpu" skip themselves on a machine without one. ALONE is for cases that fill
# the GPU or need the daemon to meet its deadlines.
function(monitor_test name)
  cmake_parse_arguments(ARG ALONE "" "" ${ARGN})
  monitor_program(${name} ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE Catch2::Catch2WithMain monitor_test_support)
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1>) # halves the build time
  catch_discover_tests(${name} DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 180 RUN_SERIAL ${ARG_ALONE})
endfunction()

add_subdirectory(support)
add_subdirectory(kernels)
add_subdirectory(libmonitor)
add_subdirectory(daemon)
add_subdirectory(cli)
add_subdirectory(e2e)
add_subdirectory(e2e/fake_driver)
add_subdirectory(fuzz)
add_subdirectory(examples)
if(MONITOR_GUI)
  add_subdirectory(gui)
endif()
if(MONITOR_SANITIZE STREQUAL thread AND NOT MONITOR_GUI)
  add_subdirectory(threads)
endif()
if(MONITOR_PYTHON)
  add_subdirectory(python)
endif()
if(MONITOR_PYTHON AND MONITOR_GUI)
  add_subdirectory(wheel)
endif()
