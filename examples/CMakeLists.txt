find_package(CLI11 REQUIRED)

# The default text is compiled in, so that the program can be moved.
file(READ ${PROJECT_SOURCE_DIR}/LICENSE text)
file(CONFIGURE OUTPUT default_text.hpp @ONLY
     CONTENT "namespace demo {\ninline constexpr const char* kDefaultText = R\"text(@text@)text\";\n}\n")

monitor_program(monitor-demo SOURCES demo/main.cpp demo/on_cpu.cpp
                LINK monitor::monitor monitor::kernels CLI11::CLI11)
monitor_compile_small(demo/main.cpp)
set_target_properties(monitor-demo PROPERTIES CUDA_RUNTIME_LIBRARY Shared)
target_include_directories(monitor-demo PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
if(MONITOR_CUDA)
  target_sources(monitor-demo PRIVATE demo/on_gpu.cu)
  target_compile_options(monitor-demo PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
endif()

monitor_library(monitor_example_adamw SOURCES adamw/adamw.cu PUBLIC monitor::kernels)
monitor_either_compiler(adamw/adamw.cu)

# The tests build it against an installation. Here it is for the linter, and for a bundle on request.
add_subdirectory(kernels EXCLUDE_FROM_ALL)
