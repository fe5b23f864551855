#pragma once
#include "gui/state/text.hpp"
namespace monitor {
namespace plot = gui;
}
