#pragma once
#include "gui/state/timeline.hpp"
namespace monitor {
namespace plot = gui;
}
