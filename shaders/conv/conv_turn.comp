// Copies x of 16 bits into y with its channels last, and pads those of each group to whole units with
// zeros. The weights are such images too, with their taps as pixels.
//
// An invocation writes a unit of channels for RUN neighbouring pixels. Its neighbours take up to 32 pixels
// and then the next units, so that both loads and stores fill sectors of memory.
//
//   RUN  4 if x is row-major with planes of whole quads, and else 1
//
// Builds: 16
#version 450
#include "conv.glsl"

layout(constant_id = 4) const uint RUN = 1;

const uint SIDE_BY_SIDE = RUN == 1 ? 16 : 8;

void main() {
    const uint index = group_index() * WORKGROUP + gl_LocalInvocationID.x, units = ceil_div(push.channels, 8);
    const uint all_units = push.filter_groups * units, unit = index / SIDE_BY_SIDE % all_units;
    const uint pixel = (index / SIDE_BY_SIDE / all_units * SIDE_BY_SIDE + index % SIDE_BY_SIDE) * RUN;
    if (pixel >= push.images * in_plane()) return;
    const uint image = pixel / in_plane(), group = unit / units, channel = (unit - group * units) * 8;
    const uint first = x_element(image, group * push.channels + channel, uvec2(0, pixel - image * in_plane()));
    uvec4 cells[8];
    [[unroll]] for (uint i = 0; i < 8; i++)
        cells[i] = channel + i < push.channels ? load_cells(push.x, int(first + x_element(0, i, uvec2(0))), RUN) : uvec4(0);
    [[unroll]] for (uint j = 0; j < RUN; j++)
        store_words(push.y, int(4 * ((pixel + j) * all_units + unit)), 4,
                    uvec4(cells[0][j], cells[2][j], cells[4][j], cells[6][j]) | uvec4(cells[1][j], cells[3][j], cells[5][j], cells[7][j]) << 16);
}
