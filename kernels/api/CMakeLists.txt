monitor_library(monitor_kernels SOURCES arguments.cpp scan.cpp PUBLIC monitor_cpu $<TARGET_NAME_IF_EXISTS:monitor_cuda>)
add_library(monitor::kernels ALIAS monitor_kernels)
target_include_directories(monitor_kernels INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/kernels/include>)

target_sources(monitor_kernels PRIVATE assign_plan.cpp checks.cpp rescale.cu)
monitor_either_compiler(rescale.cu)
