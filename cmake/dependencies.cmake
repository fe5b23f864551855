# The libraries that several folders use. Each folder finds its own others.
find_package(Threads REQUIRED)
if(MONITOR_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
               OPTIONAL_COMPONENTS Development.SABIModule)
endif()

# Only Boost's headers are used, and their conda package has no CMake files.
find_path(BOOST_INCLUDE_DIR boost/interprocess/mapped_region.hpp REQUIRED)
add_library(Boost::headers INTERFACE IMPORTED)
target_include_directories(Boost::headers INTERFACE ${BOOST_INCLUDE_DIR})
