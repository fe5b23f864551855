// Buttons and keys.
#pragma once

#include <string>
#include <string_view>

#include "gui/widgets/theme.hpp"

namespace monitor::gui {

// Whether the key went down, or repeats, with no Ctrl or Alt and while no text is being typed.
bool pressed(ImGuiKey key, bool repeats = false);

// Likewise for a character, whichever keys make it on this keyboard.
bool typed(char character);

// A button that stays lit while it is `chosen`. Its text may come from users.
bool choice(std::string_view label, bool chosen, std::string_view help = "");
float choice_width(std::string_view label);

// Two choices side by side, of which `second` says which is lit.
void either(std::string_view first_label, std::string_view second_label, bool& second, std::string_view help);

// A box for the words that filter the tensors. The / key goes to it.
void filter_box(std::string& words, float width);

// Goes on along the current line, so that `width` is left of it. Returns false when less is.
bool at_line_end(float width);

}  // namespace monitor::gui
