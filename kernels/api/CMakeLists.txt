monitor_library(monitor_kernels SOURCES arguments.cpp reductions.cpp scan.cpp PUBLIC monitor_cpu)
if(MONITOR_CUDA)
  target_link_libraries(monitor_kernels PUBLIC monitor_cuda)
endif()
add_library(monitor::kernels ALIAS monitor_kernels)
target_include_directories(monitor_kernels INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/kernels/include>)
target_compile_features(monitor_kernels INTERFACE cxx_std_23 $<INSTALL_INTERFACE:cuda_std_23>)
target_compile_options(monitor_kernels
                       INTERFACE $<INSTALL_INTERFACE:$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>>)

target_sources(monitor_kernels PRIVATE assign_plan.cpp checks.cpp rescale.cu)
monitor_either_compiler(rescale.cu)
