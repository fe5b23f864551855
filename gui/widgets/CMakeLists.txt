find_package(imgui REQUIRED)
find_path(IMPLOT_INCLUDE_DIR implot.h REQUIRED)
find_library(IMPLOT_LIBRARY implot REQUIRED)
find_path(MONITOR_FONT_DIR SourceCodePro-Regular.ttf
          PATH_SUFFIXES fonts share/fonts/truetype share/fonts/adobe-source-code-pro-fonts REQUIRED)

monitor_library(monitor_gui_widgets SOURCES containers.cpp controls.cpp image.cpp labels.cpp marks.cpp plot.cpp theme.cpp
                PUBLIC monitor_gui_state ${IMPLOT_LIBRARY} imgui::imgui ${GL_LIBRARY})
target_include_directories(monitor_gui_widgets SYSTEM PUBLIC ${IMPLOT_INCLUDE_DIR})
target_compile_definitions(monitor_gui_widgets PRIVATE MONITOR_FONT_DIR="${MONITOR_FONT_DIR}")
