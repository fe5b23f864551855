find_package(yaml-cpp REQUIRED)

set(built_in ${PROJECT_SOURCE_DIR}/configs/default.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${built_in})
file(READ ${built_in} BUILT_IN_CONFIG)
configure_file(built_in.hpp.in generated/built_in.hpp @ONLY)

monitor_library(monitor_config SOURCES config.cpp notify_section.cpp setting.cpp PUBLIC monitor_os monitor_rules
                PRIVATE Boost::headers yaml-cpp::yaml-cpp)
target_include_directories(monitor_config PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
