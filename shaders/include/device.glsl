// What a device is known to do better than Vulkan promises. lib/gpu/module.c sets these.
#ifndef DEVICE_GLSL
#define DEVICE_GLSL
layout(constant_id = 100) const bool UNPACKS_HALVES_EXACTLY = false;
layout(constant_id = 101) const bool PACKS_HALVES_TO_NEAREST = false;
layout(constant_id = 102) const bool HAS_ACCURATE_FUNCTIONS = false;  // log2, sin and cos
layout(constant_id = 103) const bool HAS_DOT_PRODUCTS = false;        // of pairs of f16
layout(constant_id = 105) const bool FUSES_PRODUCTS = false;          // fma() rounds once, and NaNs are kept
layout(constant_id = 106) const bool KEEPS_SUBNORMALS = false;        // in comparisons, precise sums and precise products
layout(constant_id = 107) const bool SCALES_DIVISORS = false;         // which makes 1 / x six instructions
layout(constant_id = 108) const bool WIDENS_SUBGROUP_BARRIERS = false;  // but its subgroups run in lockstep
#endif
