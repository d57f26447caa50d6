// Steps that skip their rare branches, and only note that they would have taken one. Whoever runs
// them does all again if there is such a doubt. lib/kernels/nest/speculation.c chooses them.

#include "device.glsl"

bool speculates = false;
bool is_in_range = false;  // Nothing in the step is subnormal, or else a check has raised a doubt.
bool has_doubt = false;

bool rarely(const bool condition) {
    if (!speculates) return condition;
    has_doubt = has_doubt || condition;
    return false;
}

bool if_tiny(const bool condition) {
    if (KEEPS_SUBNORMALS || is_in_range) return false;
    return rarely(condition);
}

#define FP_RARELY(condition) [[dont_flatten]] if (rarely(condition))
#define FP_IF_TINY(condition) [[dont_flatten]] if (if_tiny(condition))
#include "routines.glsl"

uint opaque_zero() { return FIRST_GROUP >> 31; }

// Doubts an f32 that is not zero, and whose size lies below the number with these bits.
void check(const uint bits, const uint least) {
    const bool is_small = bits * (2 + opaque_zero()) - 1 < 2 * least - 1;
    has_doubt = has_doubt || is_small;
}

// The details name the routine, what widens an operand and hides where it comes from, what narrows
// the result, and what only widens.
uvec4 apply(const uint at, uvec4 operands[4], const bool may_speculate) {
    speculates = may_speculate && HAS(at, SPECULATES);
    is_in_range = HAS(at, IS_IN_RANGE) && (may_speculate || !HAS(at, SPECULATES));
    for (uint i = 0; i < 4; i++) {
        // A compiler knows nothing of bits from memory. A plain step tests none, and gives no subnormal.
        const uint source = SOURCE(at, i);
        const bool is_computed = KIND(source) == APPLY || KIND(source) == RESULT;
        const bool is_plain = HAS(source, SPECULATES) && HAS(source, IS_IN_RANGE);
        const bool is_blind = HAS(at, IS_BLIND) && (may_speculate || !HAS(at, SPECULATES));
        const bool hides = is_computed && !is_blind && !(speculates && (is_in_range || is_plain));
        operands[i] = adapted(DETAIL(at, hides ? 1 : 3), operands[i]);
    }
    uvec4 result = operands[0];
    if (DETAIL(at, 0) != 0)
        result = call_named(DETAIL(at, 0), operands[0], operands[1], operands[2], operands[3]);
    speculates = is_in_range = false;
    return adapted(DETAIL(at, 2), result);
}

// Element number `turn` of a register, where that is known only at run time.
uvec4 picked(const uint at, const uint turn) {
    uvec4 value = REGISTER(at, 0);
    for (uint n = 1; n < HELD; n++)
        if (first_alike(at, n) != first_alike(at, n - 1)) {
            const uvec4 own = REGISTER(at, first_alike(at, n));
            value = turn >= n ? own : value;
        }
    return value;
}
