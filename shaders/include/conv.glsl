// What the convolution shaders share: their arguments, and how sums are stored.
// y = hook(x correlated with w + add), where all are row-major. The host's side is
// lib/kernels/conv/record.c.
//
// As a product, each group has a row for each of its filters, a column for each pixel of y in all
// images, and a k for each channel at each tap of the window.
#include "reals.glsl"

layout(constant_id = 1) const bool SPLITS_K = false;  // each split has a y of its own
layout(constant_id = 2) const bool HAS_ADD = false;
layout(constant_id = 3) const bool WIDE_Y = false;  // the planes of y and add are whole quads

// The host never sets it. As a plain constant in a struct, it crashes the optimizer of glslc 2023.2.
layout(constant_id = 99) const uint TYPE = ELEMENT_BITS == 64 ? F64 : F32;

// Pairs are for the height and the width.
layout(push_constant) uniform Push {
    uvec2 x, w, add, y;
    uint first_group;
    uint images;
    uvec2 size, out_size, window, stride, dilation, padding;
    uint filter_groups, channels, filters;  // the last two of one group
    uint depth, split_depth;
} push;

#include "product/epilogue.glsl"

uint ceil_div(uint value, uint divisor) {
    return (value + divisor - 1) / divisor;
}

uint out_plane() {
    return push.out_size.x * push.out_size.y;
}

uint out_count() {
    return push.images * push.filter_groups * push.filters * out_plane();
}

// Where the window of a pixel of y starts. Before the image, that wraps around to a large number.
uvec2 window_corner(uint in_plane) {
    return uvec2(in_plane / push.out_size.y, in_plane % push.out_size.y) * push.stride -
           push.padding;
}

// The rows count the filters of all groups.
Epilogue epilogue() {
    return Epilogue(push.y, push.add, real(1), real(1), TYPE, WIDE_Y, HAS_ADD, true);
}
