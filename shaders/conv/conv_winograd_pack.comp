// Transforms the weights for conv_winograd.comp, into y: for each group, each tile of filters, each channel and
// each of the 16 points, a row of the tile's filters. Channels and filters are padded with zeros.
#version 450
#include "conv.glsl"

layout(constant_id = 4) const uint TILE_M = 32;

vec4 at_points(vec3 taps) {
    precise const float ends = taps.x + taps.z;
    precise const vec4 points = vec4(taps.x, 0.5 * (ends + taps.y), 0.5 * (ends - taps.y), taps.z);
    return points;
}

void main() {
    const uint index = group_index() * WORKGROUP + gl_LocalInvocationID.x, tiles = ceil_div(push.filters, TILE_M);
    const uint line = index / TILE_M, channel = line % push.depth, group = line / push.depth / tiles;
    const uint in_group = line / push.depth % tiles * TILE_M + index % TILE_M;
    if (group >= push.filter_groups) return;
    const uint count = in_group < push.filters && channel < push.channels ? 3 : 0;
    vec4 rows[3];
    [[unroll]] for (uint row = 0; row < 3; row++)
        rows[row] = at_points(load_reals(push.w, int(w_element(group * push.filters + in_group, channel, 3 * row)), F32, false, count).xyz);
    [[unroll]] for (uint column = 0; column < 4; column++) {
        const vec4 points = at_points(vec3(rows[0][column], rows[1][column], rows[2][column]));
        [[unroll]] for (uint row = 0; row < 4; row++)
            store_word(push.y, int((line * 16 + 4 * row + column) * TILE_M + index % TILE_M), floatBitsToUint(points[row]));
    }
}
