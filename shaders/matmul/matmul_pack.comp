// Packs one operand into panels, as panels.glsl describes. A workgroup takes one slice of one
// panel through shared memory.
//
// The operand is a, with m lines, and the panels are c. The tiles of `locate` are (panel, slice),
// so n is the padded k. When splitting, b holds the largest magnitude of each line.
//
//   PACKS_B  the fragments are those of a right operand
//
// Builds: f16 bf16
#version 450
#include "panels.glsl"

layout(constant_id = 30) const bool PACKS_B = false;

const uint LOADS = (TILE_M * TILE_K / 8 + WORKGROUP - 1) / WORKGROUP;
const uint LINES = PACKS_B ? FRAGMENT_N : FRAGMENT_M, FRAGMENT_UNITS = PACKS_B ? B_UNITS : A_UNITS;
const uint STEP_FRAGMENTS = TILE_M / LINES * PLANES;

int exponent_of_line(Tile tile, uint line) {
    return exponent_for(load_word(push.b, tile.b + int(min(tile.row + line, push.m - 1))));
}

uvec4 split_quad(Tile tile, Source source, uint across, uint k) {
    vec4 quad = uintBitsToFloat(fetch_unit(source, across, tile.column + k, 4));
    [[unroll]] for (uint i = 0; i < 4; i++)
        quad[i] *= power_of_two(-exponent_of_line(tile, across + (source.along_k ? 0 : i)));
    return split_quad(quad);
}

void share_slice(Tile tile, Source source) {
    uvec4 planes[LOADS * PLANES];
    [[unroll]] for (uint i = 0; i < LOADS; i++) {
        const Unit unit = own_unit(source, i);
        if (PLANES == 1) {
            planes[i] = fetch_unit(source, unit.across, tile.column + unit.k, 8);
        } else {
            const uvec4 first = split_quad(tile, source, unit.across, unit.k);
            const uvec4 second = source.along_k ? split_quad(tile, source, unit.across, unit.k + 4)
                                                : split_quad(tile, source, unit.across + 4, unit.k);
            planes[i * PLANES] = uvec4(first.xy, second.xy);
            planes[i * PLANES + PLANES - 1] = uvec4(first.zw, second.zw);
        }
    }
    [[unroll]] for (uint i = 0; i < LOADS * PLANES; i++) {
        const Unit unit = own_unit(source, i / PLANES);
        if (unit.exists) units[i % PLANES * slice_units(source) + unit.place] = planes[i];
    }
}

// The two kinds of fragment are different types.
#define STORE_FRAGMENT(fragment, columns)                                                        \
    if (goes_by_lane()) {                                                                        \
        uvec4 own = uvec4(0);                                                                    \
        [[unroll]] for (uint i = 0; i < 8; i++)                                                  \
            own[word_of_element(i, PACKS_B)] |= uint(bits_of_narrow(fragment[i])) << i % 2 * 16; \
        to.units[gl_SubgroupInvocationID] = own;                                                 \
    } else {                                                                                     \
        coopMatStore(fragment, to.units, 0, columns / 8, gl_CooperativeMatrixLayoutRowMajor);    \
    }

void copy_fragment(Source source, uint start, uint across, uint k, Step to) {
    if (PACKS_B) {
        FragmentB b = shared_b(source, start, across, k);
        STORE_FRAGMENT(b, FRAGMENT_N)
    } else {
        FragmentA a = shared_a(source, start, across, k);
        STORE_FRAGMENT(a, FRAGMENT_K)
    }
}

void main() {
    const Tile tile = locate(group_index());
    const Source source = source_a(tile);
    const uvec2 panel =
        half_address(push.c, tile.c + int(tile.row / TILE_M) * push.c_strides.leading);
    share_slice(tile, source);
    if (PLANES == 2 && tile.column == 0)
        for (uint line = gl_LocalInvocationID.x; line < TILE_M; line += WORKGROUP)
            store_word(panel, int(line), exponent_of_line(tile, line));
    barrier();

    const uint first = (HEADER_STEPS + tile.column / FRAGMENT_K) * STEP_FRAGMENTS;
    const uint count = min(TILE_K, push.n - tile.column) / FRAGMENT_K * STEP_FRAGMENTS;
    for (uint i = gl_SubgroupID; i < count; i += WORKGROUP / SUBGROUP)
        copy_fragment(source, i % PLANES * slice_units(source), i % STEP_FRAGMENTS / PLANES * LINES,
                      i / STEP_FRAGMENTS * FRAGMENT_K,
                      Step(word_address(panel, int((first + i) * FRAGMENT_UNITS * 4))));
}
