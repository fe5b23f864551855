// The text on the screen, for tests and scripts.
#pragma once

#include <string>

namespace monitor::gui {

// Reads the last frame's glyphs back from the triangles that went to the GPU, so it holds what is shown and
// nothing else. A line is one run of text, with tabs between: left, top, right, bottom, its colour as
// RRGGBB, `whole` or `cut` by an edge, and the text.
std::string transcribe_frame();

}  // namespace monitor::gui
