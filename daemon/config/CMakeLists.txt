find_package(yaml-cpp REQUIRED)

foreach(name default float16 bfloat16 fine-tuning)
  set(file ${PROJECT_SOURCE_DIR}/configs/${name}.yaml)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} config_${name})
endforeach()
configure_file(built_in.hpp.in generated/built_in.hpp @ONLY)

monitor_library(monitor_config SOURCES alerts_section.cpp config.cpp notify_section.cpp setting.cpp
                PUBLIC monitor_os monitor_rules PRIVATE Boost::headers yaml-cpp::yaml-cpp)
target_include_directories(monitor_config PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
monitor_compile_small(alerts_section.cpp config.cpp notify_section.cpp setting.cpp)
