// Text. None of it is read as a format string or an ImGui label, so it may come from users.
#pragma once

#include <string_view>

#include "gui/widgets/theme.hpp"

namespace monitor::gui {

void text(std::string_view words, ImU32 color = color::kText);
void wrapped(std::string_view words, ImU32 color = color::kText);
void right_aligned(std::string_view words, ImU32 color = color::kText);

// A user's name on one line that leaves `reserved` of the width free. Hovering shows a shortened one whole.
void name(std::string_view words, ImU32 color = color::kText, float reserved = 0);

// A panel's heading, with a dim note after it.
void title(std::string_view words, std::string_view note = "");

void tooltip(std::string_view words);

// A dim label and its value.
void field(std::string_view label, std::string_view value, ImU32 color = color::kText);

// Says in the middle of the remaining space why there is nothing else.
void placeholder(std::string_view words);

ImVec2 size_of(std::string_view words, float wrap_width = -1);

}  // namespace monitor::gui
