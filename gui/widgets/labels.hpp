// Text. None of it is read as a format string or an ImGui label, so it may come from users.
#pragma once

#include <string>
#include <string_view>

#include "gui/widgets/theme.hpp"

namespace monitor::gui {

void text(std::string_view words, ImU32 color = ink.text);
void wrapped(std::string_view words, ImU32 color = ink.text);
void two_lines(std::string_view words, ImU32 color);  // at most; hovering shows the rest
void right_aligned(std::string_view words, ImU32 color = ink.text);

// A user's name on one line that leaves `reserved` of the width free. Hovering shows a shortened one whole.
void name(std::string_view words, ImU32 color = ink.text, float reserved = 0);

// A panel's heading, with a dim note after it.
void title(std::string_view words, std::string_view note = "");

void tooltip(std::string_view words);
void hint(std::string_view words);  // a tooltip while the last item is hovered

// A dim label and its value.
void field(std::string_view label, std::string_view value, ImU32 color = ink.text);

// Says in the middle of the remaining space why there is nothing else.
void placeholder(std::string_view words);

// Draws at a point of the screen and takes no room. `anchor` is the share of the text's width and height that
// lies left of and above the point. A `backing` keeps it legible over a plot.
void text_at(ImVec2 point, ImVec2 anchor, std::string_view words, ImU32 color, ImU32 backing = 0);

// The printable name, shortened to fit.
std::string fitted(std::string_view name, float width);

ImVec2 size_of(std::string_view words, float wrap_width = -1);

}  // namespace monitor::gui
