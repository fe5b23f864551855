find_package(nlohmann_json REQUIRED)

monitor_test(examples_test ALONE SOURCES demo_test.cpp LINK nlohmann_json::nlohmann_json)
add_dependencies(examples_test monitor-demo monitorctl monitord)

add_test(NAME "the kernels example builds and runs against an installation"
         COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DBUILD=${PROJECT_BINARY_DIR}
                 -DGENERATOR=${CMAKE_GENERATOR} -DC=${CMAKE_C_COMPILER} -DCXX=${CMAKE_CXX_COMPILER}
                 -DCUDA=${CMAKE_CUDA_COMPILER} -P ${CMAKE_CURRENT_SOURCE_DIR}/installed_kernels.cmake)
