# The package `libmonitor`, importable from python/ in the build tree.
find_package(nanobind 3 REQUIRED HINTS ${Python_SITELIB}/nanobind/cmake)
find_package(dlpack REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/libmonitor)
# A folder's time changes when a file is added to it, which is when the globs below are out of date.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS binding libmonitor)

file(GLOB sources binding/*.cpp)
nanobind_add_module(monitor_python STABLE_ABI NOMINSIZE LTO NB_SUPPRESS_WARNINGS NB_DOMAIN libmonitor ${sources})
target_link_libraries(monitor_python PRIVATE monitor_options monitor::monitor dlpack::dlpack)
# Like libmonitor.so, it has a C++ runtime of its own that no other module can see.
target_link_options(monitor_python PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
set_target_properties(monitor_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})

# Links, so that an edit to the Python sources needs no build.
file(GLOB stale ${package}/*.py ${package}/*.pyi)
if(stale)
  file(REMOVE ${stale})
endif()
file(MAKE_DIRECTORY ${package})
file(GLOB names RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/libmonitor libmonitor/*)
list(REMOVE_ITEM names __pycache__)
foreach(name IN LISTS names)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/libmonitor/${name} ${package}/${name} SYMBOLIC)
endforeach()
