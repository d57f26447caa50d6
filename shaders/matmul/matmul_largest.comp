// Finds the largest magnitude in each line of an f32 operand, as bits, and sets the gate if one is
// infinite or NaN. A maximum is the same in any order, so workgroups meet in atomics.
//
// The operand is a, with m lines, and the maxima are c, which starts as zeros. The tiles of
// `locate` are (lines, stretch of k), so n is k. The gate is the word before c's first.
#version 450
#include "matmul.glsl"

layout(buffer_reference, buffer_reference_align = 4) buffer Maximum { uint bits; };

// 32 neighbours read neighbouring quads, and each invocation stays on its line or its four lines.
const uint K_STEP = A_RUNS_ALONG_K ? 128 : WORKGROUP / 32;
shared uint maxima[TILE_M];

void main() {
    const Tile tile = locate(group_index());
    const Source source = source_a(tile);
    const uint own = gl_LocalInvocationID.x;
    const uint across = A_RUNS_ALONG_K ? own / 32 : own % 32 * 4;
    const uint first_k = tile.column + (A_RUNS_ALONG_K ? own % 32 * 4 : own / 32);
    if (own < TILE_M) maxima[own] = 0;
    barrier();

    uvec4 largest = uvec4(0);
    [[unroll]] for (uint k = 0; k < TILE_N; k += K_STEP)
        largest = max(largest, fetch_quad(source, across, first_k + k) & 0x7fffffffu);
    if (A_RUNS_ALONG_K) largest.x = max(max(largest.x, largest.y), max(largest.z, largest.w));
    [[unroll]] for (uint i = 0; i < (A_RUNS_ALONG_K ? 1 : 4); i++)
        atomicMax(maxima[across + i], largest[i]);
    barrier();

    if (own >= TILE_M || tile.row + own >= push.m) return;
    atomicMax(Maximum(word_address(push.c, tile.c + int(tile.row + own))).bits, maxima[own]);
    if (maxima[own] >= 0x7f800000u) atomicMax(Maximum(push.gate).bits, 1);
}
