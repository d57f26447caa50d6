// Convolution without shared memory. An invocation computes one pixel for some filters of a group.
// k runs through the taps, and then the channels. It suits groups of few channels, and CPUs.
//
//   THREAD_M  filters for each invocation
//
// Builds: 16 32 64
#version 450
#include "conv.glsl"

layout(constant_id = 4) const uint THREAD_M = 1;

void main() {
    const uint index = group_index() * WORKGROUP + gl_LocalInvocationID.x;
    const uint blocks = ceil_div(push.filters, THREAD_M), pixel = index % out_plane();
    const uint block = index / out_plane(), all_groups = push.images * push.filter_groups;
    const uint split = block / blocks / all_groups, image_group = block / blocks % all_groups;
    if (split >= ceil_div(push.depth, push.split_depth)) return;
    const uint row = block % blocks * THREAD_M, image = image_group / push.filter_groups;
    const uint group = image_group % push.filter_groups;
    const uvec2 corner = window_corner(pixel);

    real sums[THREAD_M];
    [[unroll]] for (uint i = 0; i < THREAD_M; i++) sums[i] = 0;
    const uint first_k = split * push.split_depth, taps = push.window.x * push.window.y;
    uint channel = first_k / taps;
    uvec2 tap = uvec2(first_k % taps / push.window.y, first_k % push.window.y);
    for (uint k = first_k; k < min(first_k + push.split_depth, push.depth); k++) {
        const uvec2 at = corner + tap * DILATION;
        const uint element = x_element(image, group * push.channels + channel, at);
        const real value =
            load_reals(push.x, int(element), TYPE, false, all(lessThan(at, push.size)) ? 1 : 0).x;
        const uint in_filter = W_IS_LAST ? w_element(0, channel, tap.x * push.window.y + tap.y) : k;
        [[unroll]] for (uint i = 0; i < THREAD_M; i++) {
            const uint own_filter = group * push.filters + min(row + i, push.filters - 1);
            sums[i] = fma(value, load_real(push.w, int(own_filter * push.depth + in_filter), TYPE), sums[i]);
        }
        if (++tap.y == push.window.y) tap = uvec2(tap.x + 1, 0);
        if (tap.x == push.window.x) tap.x = 0, channel++;
    }
    const Sums first = sums_of(split, group, row, image * out_plane() + pixel, real4(0));
#define STORE(slot, i, sum)                                                                        \
    store_sums(epilogue(), slot, Sums(row + (i) < push.filters, first.element + int(y_element(0, i, 0)), \
                                      first.row + (i), first.row + (i), real4(sum)))
    if (!HAS_OUTPUT_HOOK) {
        [[unroll]] for (uint i = 0; i < THREAD_M; i++) STORE(0, i, sums[i]);
        return;
    }
    [[dont_unroll]] for (uint i = 0; i < THREAD_M; i += OUTPUT_SLOTS) {
        [[unroll]] for (uint each = 0; each < THREAD_M; each++)
            if (each - each % OUTPUT_SLOTS == i) STORE(each % OUTPUT_SLOTS, each, sums[each]);
        store_waiting(epilogue());
    }
}
