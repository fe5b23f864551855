# A project of its own that uses an installed libmonitor:
#
#   cmake -S examples/kernels -B /tmp/example -DCMAKE_PREFIX_PATH=PREFIX && cmake --build /tmp/example
cmake_minimum_required(VERSION 4.4)
project(kernels_example LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(monitor REQUIRED COMPONENTS kernels)
endif()

add_executable(kernels-on-host on_host.cpp)
target_link_libraries(kernels-on-host PRIVATE monitor::kernels)

add_executable(kernels-from-c from_c.c)
target_compile_features(kernels-from-c PRIVATE c_std_23)
target_link_libraries(kernels-from-c PRIVATE monitor::monitor)

if(TARGET CUDA::cudart_static)
  enable_language(CUDA)
  add_executable(kernels-on-gpu on_gpu.cu)
  target_link_libraries(kernels-on-gpu PRIVATE monitor::kernels)
endif()
