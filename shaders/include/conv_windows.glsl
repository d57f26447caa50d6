// Gathering x for an implicit GEMM, a quad at a time. The shader has declared TILE_K.
//
// k runs through the channels, padded to quads, and then through the taps. So a quad of k shares
// one test for the image's edge, and neighbouring invocations read neighbouring pixels.
//
//   CHANNELS, WINDOW_WIDTH  those of the problem, to divide by; the first is padded
layout(constant_id = 7) const uint CHANNELS = 4;
layout(constant_id = 8) const uint WINDOW_WIDTH = 1;
layout(constant_id = 9) const bool PADS_CHANNELS = false;
layout(constant_id = 17) const bool WIDE_X = false;  // It has its channels last, in whole quads.
layout(constant_id = 18) const bool INDEXES_X = false;  // It is of f32 and ends within 4 GiB. An index costs less than an address.

// Past the last pixel of y, that one stands in: it only feeds sums that are never stored.
uvec2 corner_of(uint pixel) {
    return window_corner(min(pixel, out_pixels() - 1) % out_plane());
}

// The corner's element of x, in the group's first channel.
uint origin_of(uint group, uint pixel) {
    return x_element(min(pixel, out_pixels() - 1) / out_plane(), group * push.channels, corner_of(pixel));
}

// With a hook, it only asks for the elements.
raw4 gather_quad(uvec2 corner, uint origin, uint start, uint in_slice, uint first_slot) {
    const uint k = start + in_slice;
    const uint tap = (CHANNELS % TILE_K == 0 ? start : k) / CHANNELS, channel = k - tap * CHANNELS;
    const uvec2 in_window = uvec2(tap / WINDOW_WIDTH, tap % WINDOW_WIDTH);
    const uvec2 reach = in_window * DILATION;
    const bool is_inside = all(lessThan(corner + reach, push.size)) &&
                           (CHANNELS % TILE_K == 0 || in_window.x < push.window.x);
    const uint element = origin + x_element(0, channel, reach);
    if (WIDE_X) return is_inside ? load_wide_raw(element_address(push.x, int(element), TYPE), 0, TYPE) : raw4(0);
    raw4 quad = raw4(0);
    [[unroll]] for (uint i = 0; i < 4; i++) {
        const bool exists = is_inside && (!PADS_CHANNELS || channel + i < push.channels);
        const int own = int(element + x_element(0, i, uvec2(0)));
        if (HAS_FIRST_HOOK) place_unit(first_slot + i, exists, own, 1);
#if ELEMENT_BITS != 64
        else if (INDEXES_X) quad[i] = exists ? Words(push.x).words[uint(own)] : 0;
#endif
        else quad[i] = load_raw(element_address(push.x, own, TYPE), TYPE, exists ? 1 : 0).x;
    }
    return quad;
}
