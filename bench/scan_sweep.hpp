#pragma once

namespace monitor::bench {

// Prints the scan's share of the read ceiling on values and layouts unlike a healthy model's gradients.
void sweep_scan();

}  // namespace monitor::bench
