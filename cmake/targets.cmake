# What every target of the project has in common.
include(GNUInstallDirs)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "libmonitor needs GCC 16, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}. "
                      "./dev installs a toolchain of its own.")
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)

# The build tree is laid out as an installation: the library finds monitord in ../bin.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_library(monitor_options INTERFACE)
target_include_directories(monitor_options INTERFACE ${PROJECT_SOURCE_DIR}
                                                     ${PROJECT_SOURCE_DIR}/libmonitor/include)
target_compile_definitions(monitor_options INTERFACE MONITOR_WITH_CUDA=$<BOOL:${MONITOR_CUDA}>
                                                     MONITOR_VERSION_TEXT="${PROJECT_VERSION}")
target_compile_options(
  monitor_options INTERFACE
  $<$<COMPILE_LANGUAGE:C,CXX>:-Wall -Wextra -Wshadow -Wno-missing-field-initializers>)

if(MONITOR_SANITIZE)
  add_compile_options(-fsanitize=${MONITOR_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${MONITOR_SANITIZE})
  add_compile_definitions(_GLIBCXX_ASSERTIONS) # an index past the end, but within the capacity
endif()

# monitor_library(NAME SOURCES file... [PUBLIC lib...] [PRIVATE lib...]): an internal static library.
function(monitor_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  target_link_libraries(${name} PUBLIC $<BUILD_INTERFACE:monitor_options> ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()

# monitor_program(NAME SOURCES file... [LINK lib...])
function(monitor_program name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE monitor_options ${ARG_LINK})
endfunction()

# monitor_compile_small(file...): sources of this folder that hold much library code and no hot path.
function(monitor_compile_small)
  set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
endfunction()

# monitor_either_compiler(file...): .cu files of this folder that a build without CUDA compiles as C++.
function(monitor_either_compiler)
  if(NOT MONITOR_CUDA)
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX)
  endif()
endfunction()
