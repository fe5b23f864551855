// Goes before Highway's headers. Its own dispatcher and its debug assertions live in libhwy, so neither is
// used.
#pragma once

#define HWY_IS_DEBUG_BUILD 0
#define HWY_DISABLE_PCLMUL_AES
#define HWY_DISABLED_TARGETS (~(HWY_SCALAR | HWY_EMU128 | HWY_SSE2 | HWY_AVX2 | HWY_AVX3))
