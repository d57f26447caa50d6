// What the convolution shaders share: their arguments, where elements lie, and how sums are stored.
// y = hook(x correlated with w + add). The host's side is lib/kernels/conv/record.c.
//
// As a product, each group has a line for each of its filters, one for each pixel of y in all images, and
// a k for each channel at each tap of the window.
#include "reals.glsl"

layout(constant_id = 1) const uint SPLITTING = 0;
layout(constant_id = 2) const bool HAS_ADD = false;
layout(constant_id = 3) const bool WIDE_Y = false;  // y and add lie in whole quads
layout(constant_id = 10) const uint TYPE = F32;
layout(constant_id = 11) const uint OUT_TYPE = F32;
layout(constant_id = 12) const uint CHANNELS_LAST = 0;  // a bit each for x, w and y; the others are row-major
layout(constant_id = 13) const uint STRIDE_H = 1;
layout(constant_id = 14) const uint STRIDE_W = 1;
layout(constant_id = 15) const uint DILATION_H = 1;
layout(constant_id = 16) const uint DILATION_W = 1;

// The host never sets it. As a plain constant in a struct, it crashes the optimizer of glslc 2023.2.
layout(constant_id = 99) const uint SUM_TYPE = ELEMENT_BITS == 64 ? F64 : F32;

// Each split has a y of its own, unless the dispatch adds them up itself.
const bool SPLITS_K = SPLITTING != 0, FINISHES_SPLITS = SPLITTING == 2;
const bool X_IS_LAST = (CHANNELS_LAST & 1) != 0, W_IS_LAST = (CHANNELS_LAST & 2) != 0;
const bool Y_IS_LAST = (CHANNELS_LAST & 4) != 0;
#define STRIDE uvec2(STRIDE_H, STRIDE_W)
#define DILATION uvec2(DILATION_H, DILATION_W)

// Pairs are for the height and the width.
layout(push_constant) uniform Push {
    uvec2 x, w, add, parts, counters, y;
    uint first_group;
    uint images;
    uvec2 size, out_size, window, padding;
    uint filter_groups, channels, filters;  // the last two of one group
    uint depth, split_depth;
} push;

#include "product/epilogue.glsl"

uint ceil_div(uint value, uint divisor) {
    return (value + divisor - 1) / divisor;
}

uint in_plane() {
    return push.size.x * push.size.y;
}

uint out_plane() {
    return push.out_size.x * push.out_size.y;
}

uint out_pixels() {
    return push.images * out_plane();
}

uint out_count() {
    return out_pixels() * push.filter_groups * push.filters;
}

// Where the window of a pixel of y starts. Before the image, that wraps around to a large number.
uvec2 window_corner(uint pixel) {
    return uvec2(pixel / push.out_size.y, pixel % push.out_size.y) * STRIDE - push.padding;
}

// In one of many planes that each have so many channels and pixels.
uint element_at(bool is_last, uint channels, uint pixels, uint outer, uint channel, uint pixel) {
    return is_last ? (outer * pixels + pixel) * channels + channel : (outer * channels + channel) * pixels + pixel;
}

// Its channel counts through all groups, as does a filter. Each of the three is linear in its arguments.
uint x_element(uint image, uint channel, uvec2 at) {
    return element_at(X_IS_LAST, push.filter_groups * push.channels, in_plane(), image, channel, at.x * push.size.y + at.y);
}

uint w_element(uint own_filter, uint channel, uint tap) {
    return element_at(W_IS_LAST, push.channels, push.window.x * push.window.y, own_filter, channel, tap);
}

uint y_element(uint image, uint own_filter, uint pixel) {
    return element_at(Y_IS_LAST, push.filter_groups * push.filters, out_plane(), image, own_filter, pixel);
}

Epilogue epilogue() {
    return Epilogue(push.y, push.add, real(1), real(1), OUT_TYPE, WIDE_Y, HAS_ADD, !Y_IS_LAST);
}

// The filter is one of its group's, and the pixel counts through all images.
Sums sums_of(uint split, uint group, uint in_group, uint pixel, real4 quad) {
    const uint own_filter = group * push.filters + in_group, image = Y_IS_LAST ? 0 : pixel / out_plane();
    const uint element = y_element(image, own_filter, pixel - image * out_plane());
    return Sums(in_group < push.filters && pixel < out_pixels(), int((FINISHES_SPLITS ? 0 : split * out_count()) + element),
                own_filter, own_filter, quad);
}
