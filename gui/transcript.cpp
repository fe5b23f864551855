#include "gui/transcript.hpp"

#include <imgui_internal.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <utility>

#include "kernels/core/formatted.hpp"

namespace monitor::gui {
namespace {

struct Glyph {
  const ImFontGlyph* shape;
  float line_height;
};

// By the place of their top left corner in the font's texture.
using Glyphs = std::map<std::pair<float, float>, Glyph>;

Glyphs baked_glyphs() {
  Glyphs glyphs;
  auto& fonts = ImGui::GetIO().Fonts->Builder->BakedPool;
  for (int i = 0; i < fonts.Size; ++i) {
    for (const ImFontGlyph& glyph : fonts[i].Glyphs) {
      if (glyph.Visible != 0) glyphs[{glyph.U0, glyph.V0}] = {&glyph, fonts[i].Size};
    }
  }
  return glyphs;
}

// A row that is half scrolled out of a list is not cut off.
bool belongs_to_scrolling_window(const ImDrawList* list) {
  return std::ranges::any_of(ImGui::GetCurrentContext()->Windows, [&](const ImGuiWindow* window) {
    return window->DrawList == list && window->ScrollbarY;
  });
}

class Transcript {
 public:
  void add(const Glyph& glyph, const ImDrawVert& corner, const ImRect& clip, bool scrolls) {
    const ImFontGlyph& shape = *glyph.shape;
    const ImVec2 pen{corner.pos.x - shape.X0, corner.pos.y - shape.Y0};
    const ImRect inked(corner.pos, {pen.x + shape.X1, pen.y + shape.Y1});
    if (!clip.Overlaps(inked)) return;

    // Spaces are not drawn. One shows as a gap of its width, and a wider gap ends the run.
    const float gap = run_.words.empty() ? -1 : (pen.x - run_.box.Max.x) / shape.AdvanceX;
    const bool follows = gap > -0.2F && gap < 1.02F && std::abs(pen.y - run_.box.Min.y) < 0.5F;
    if (!follows || corner.col != run_.color) {
      end_run();
      run_ = Run{{pen, {pen.x, pen.y + glyph.line_height}}, clip, corner.col};
    } else if (gap > 0.5F) {
      run_.words += ' ';
    }
    char bytes[5] = {};
    ImTextCharToUtf8(bytes, shape.Codepoint);
    run_.words += bytes;
    run_.box.Max.x = pen.x + shape.AdvanceX;
    ImRect room = clip;
    room.Expand(1.5F);
    if (!scrolls) run_.cut |= inked.Min.y < room.Min.y || inked.Max.y > room.Max.y;
    run_.cut |= inked.Min.x < room.Min.x || inked.Max.x > room.Max.x;
  }

  std::string finish() {
    end_run();
    return lines_;
  }

 private:
  struct Run {
    ImRect box;
    ImRect clip;
    ImU32 color = 0;
    bool cut = false;
    std::string words;
  };

  void end_run() {
    if (run_.words.empty()) return;
    auto& [box, clip, color, cut, words] = run_;
    box.ClipWithFull(clip);
    lines_ += formatted("{:.0f}\t{:.0f}\t{:.0f}\t{:.0f}\t{:06X}\t{}\t{}\n", box.Min.x, box.Min.y, box.Max.x,
                        box.Max.y, std::byteswap(color) >> 8, cut ? "cut" : "whole", words);
    words.clear();
  }

  Run run_;  // none while it has no words
  std::string lines_;
};

}  // namespace

std::string transcribe_frame() {
  const Glyphs glyphs = baked_glyphs();
  Transcript transcript;
  for (const ImDrawList* list : ImGui::GetDrawData()->CmdLists) {
    const bool scrolls = belongs_to_scrolling_window(list);
    for (const ImDrawCmd& command : list->CmdBuffer) {
      if (command.TexRef._TexData == nullptr) continue;  // an image
      int previous = -1;
      // Both triangles of a glyph begin at its top left corner.
      for (unsigned i = 0; i < command.ElemCount; i += 3) {
        const auto index = static_cast<int>(command.VtxOffset + list->IdxBuffer[command.IdxOffset + i]);
        if (std::exchange(previous, index) == index) continue;
        const ImDrawVert& corner = list->VtxBuffer[index];
        const auto found = glyphs.find({corner.uv.x, corner.uv.y});
        if (found != glyphs.end()) transcript.add(found->second, corner, ImRect(command.ClipRect), scrolls);
      }
    }
  }
  return transcript.finish();
}

}  // namespace monitor::gui
