// Guessing what a mistyped word was meant to be.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace monitor::model {

// "; did you mean 'above'?", or nothing when no known word is near.
std::string did_you_mean(std::string_view word, std::span<const std::string_view> known);

}  // namespace monitor::model
