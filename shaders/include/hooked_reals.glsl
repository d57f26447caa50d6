// Quads of reals through hooks. A unit is a wide quad, or else its first element. Include reals.glsl
// and declare the push constants first.
#include "hooks.glsl"

#if ELEMENT_BITS == 64
#define bits_of_element(raw) uvec4(unpackDouble2x32(raw), 0, 0)
#define element_of_bits(bits) packDouble2x32(bits.xy)
#else
#define bits_of_element(raw) uvec4(raw, 0, 0, 0)
#define element_of_bits(bits) bits.x
#endif

// Each element of `raw` has a component of its own.
void put_raw(const uint slot, const bool wide, const raw4 raw) {
    [[unroll]] for (uint i = 0; i < (wide ? 4 : 1); i++)
        PORT_OF_ELEMENT((wide ? 4 : 1) * slot + i) = bits_of_element(raw[i]);
}

// As it would come from memory.
raw4 get_raw(const uint slot, const uint type, const bool wide) {
    raw4 raw = raw4(0);
    [[unroll]] for (uint i = 0; i < (wide ? 4 : 1); i++) {
        const uvec4 bits = PORT_OF_ELEMENT((wide ? 4 : 1) * slot + i);
        raw[i] = element_of_bits(bits);
    }
#if ELEMENT_BITS == 16
    if (type != F32 && wide) return uvec4(pairs_of(raw, false), 0, 0);
#endif
    return raw;
}

// What a prologue has computed, or zeros for a unit that does not exist.
raw4 answer(const uint slot, const uint type, const bool wide) {
    const uvec4 unit = PORT_OF_UNIT(slot);
    const raw4 raw = get_raw(slot, type, wide);
    return unit.x != NO_UNIT ? raw : raw4(0);
}

// An epilogue gets a result as it would be stored.
raw4 rounded(const real4 quad, const uint type) {
#if ELEMENT_BITS == 16
    if (type != F32) return spread_halves(uvec2(narrow_pair(quad.xy, type), narrow_pair(quad.zw, type)));
#endif
    return raw_of(quad);
}

void offer_reals(const uint slot, const bool exists, const int element, const uint type,
                 const bool wide, const real4 quad) {
    place_unit(slot, exists, element, wide ? 4 : 1);
    put_raw(slot, wide, rounded(quad, type));
}

// Runs the epilogue on its slots, and stores what it gives back.
void store_offered(const uvec2 result, const uint type, const bool wide) {
    call_hook(OUTPUT_HOOK, 0);
    [[unroll]] for (uint slot = 0; slot < (HOOK_KEEPS_RESULT ? 0 : OUTPUT_SLOTS); slot++) {
        const uvec4 unit = PORT_OF_UNIT(slot);
        if (unit.x != NO_UNIT)
            store_raw(result, int(unit.x) * (wide ? 4 : 1), type, wide, get_raw(slot, type, wide));
    }
}
