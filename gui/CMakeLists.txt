find_package(CLI11 REQUIRED)
find_package(glfw3 3.5 REQUIRED)
# FindPNG and FindOpenGL insist on development files that the dashboard does not use.
find_library(PNG_LIBRARY png16 REQUIRED)
find_library(GL_LIBRARY GL REQUIRED)

add_subdirectory(state)
add_subdirectory(widgets)
add_subdirectory(panels)

monitor_program(monitor-gui SOURCES main.cpp options.cpp transcript.cpp window.cpp
                LINK monitor_gui_panels CLI11::CLI11 glfw ${PNG_LIBRARY})
monitor_compile_small(options.cpp)
