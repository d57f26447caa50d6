// Lays out the weights for conv_tiled.comp, into y and in the type of the sums: for each group and each k, a row of its filters.
// Rows are padded to 32 filters, and k to whole slices, with zeros.
//
// An invocation writes a quad of filters. Neighbours take four such quads and then the next k of w,
// so that both their loads and their stores fill sectors of memory.
//
// Builds: 16 32 64
#version 450
#include "conv.glsl"

void main() {
    const uint index = group_index() * WORKGROUP + gl_LocalInvocationID.x;
    const uint blocks = ceil_div(push.filters, 32) * 2;
    const uint block = index / 4 / push.depth, group = block / blocks;
    if (group >= push.filter_groups) return;
    const uint row = block % blocks * 16 + index % 4 * 4, place = index / 4 % push.depth;
    const uint taps = push.window.x * push.window.y, padded = ceil_div(push.channels, 4) * 4;
    const uint channel = place / taps;
    const uint k = channel < padded ? place % taps * padded + channel : place;

    real4 quad = real4(0);
    [[unroll]] for (uint i = 0; i < 4; i++) {
        const uint element = w_element(group * push.filters + row + i, channel, place % taps);
        if (channel < push.channels && row + i < push.filters)
            quad[i] = load_real(push.w, int(element), TYPE);
    }
    store_reals(push.y, int((group * push.depth + k) * blocks * 16 + row), SUM_TYPE, true, quad);
}
