// Matmul on matrix units, with slices of a and b staged in shared memory. This is its loader.
// product/fragment_loop.glsl has the method and the parameters.
//
// Builds: f16 bf16
#version 450
layout(constant_id = 29) const uint PREFETCH = 1;
#define TEAMS PREFETCH
#include "matmul_fragments.glsl"
#include "last_to_finish.glsl"

// The source moves and not the units, whose indices are then computed only once.
uvec4 fetch_own_unit(Source source, uint load, uint slice_start) {
    const int step = source.along_k ? 1 : source.leading;
    source.base = element_address(source.base, int(slice_start) * step, TYPE);
    source.first += int(slice_start) * step;
    source.depth -= slice_start;
    const Unit unit = own_unit(source, load);
    return fetch_unit(source, unit.across, unit.k, 8);
}

uint pair_of(vec2 weights) {
    return pack32(u16vec2(bits_of_narrow(narrow(weights.x)), bits_of_narrow(narrow(weights.y))));
}

uvec4 decoded(Source source, uvec4 fetched) {
    if (!IS_QUANTIZED(source.type)) return fetched;
    const vec4 low = decoded_quad(fetched, 0, source.type, UNKNOWN_ZERO) * scale_of(fetched.zw);
    const vec4 high = decoded_quad(fetched, 1, source.type, UNKNOWN_ZERO) * scale_of(fetched.zw);
    return uvec4(pair_of(low.xy), pair_of(low.zw), pair_of(high.xy), pair_of(high.zw));
}

Splits own_splits() {
    return Splits(push.c_in, push.gate, push.batches * ceil_div(push.m, TILE_M) * ceil_div(push.n, TILE_N),
                  ceil_div(push.k, push.split_depth), push.k);
}

#include "product/fragment_loop.glsl"
