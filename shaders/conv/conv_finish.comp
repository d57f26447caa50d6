// Adds up the parts of a split k, which lie in x, in a fixed order, and stores the result.
//
// Builds: 16 32 64
#version 450
#include "conv.glsl"

void main() {
    const uint count = WIDE_Y ? 4 : 1;
    const uint element = (group_index() * WORKGROUP + gl_LocalInvocationID.x) * count;
    if (element >= out_count()) return;
    real4 sums = real4(0);
    for (uint split = 0; split < ceil_div(push.depth, push.split_depth); split++)
        sums += load_reals(push.x, int(split * out_count() + element), SUM_TYPE, WIDE_Y, count);
    const uint row = (Y_IS_LAST ? element : element / out_plane()) % (push.filter_groups * push.filters);
    store_sums(epilogue(), 0, Sums(true, int(element), row, row, sums));
    store_waiting(epilogue());
}
