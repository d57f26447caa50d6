// Finds the blocks that a mask leaves alone, which are most of them for padding and for a triangle. A workgroup
// writes one word of the summary that attention.glsl describes.
//
// Builds: 16 32 64
#version 450
#include "attention/attention.glsl"

shared uint changes[2];

bool changes_score(Tile tile, uint index) {
    const uint key = min(tile.first + index % TILE_K, push.keys - 1);
    const real score = with_mask(tile, tile.row + index / TILE_K, key, real(0));
#if ELEMENT_BITS == 64
    return unpackDouble2x32(score) != uvec2(0);
#else
    return floatBitsToUint(score) != 0;
#endif
}

// A learned bias changes the first scores already, and is then read no further.
void main() {
    const uvec3 shape = summary_shape();
    const uint own = gl_LocalInvocationID.x, line = group_index() / shape.z, matrix = line / shape.y;
    const Tile tile = Tile(matrix / shape.x, matrix % shape.x, 0, line % shape.y * TILE_M, 0, group_index() % shape.z * TILE_K, 0, 0, 0);
    const uint count = (push.mask_query != 0 || GROUP > 1 ? TILE_M : 1) * TILE_K;
    if (own < 2) changes[own] = 0;
    barrier();
    if (own < count && changes_score(tile, own)) atomicOr(changes[0], 1);
    barrier();
    bool found = changes[0] != 0;
    if (!found && count > WORKGROUP)
        [[unroll]] for (uint first = WORKGROUP; first < TILE_M * TILE_K; first += WORKGROUP)
            found = changes_score(tile, min(first + own, count - 1)) || found;
    if (found) atomicOr(changes[1], 1);
    barrier();
    if (own == 0) store_word(push.dy, int(group_index()), changes[1]);
}
