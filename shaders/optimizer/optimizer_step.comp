// An optimizer's step on a weight and its moments, in place. An invocation takes a quad if WIDE,
// and else one element.
//
//   second = second_decay * second + second_gain * g^2
//   first  = first_decay * first + first_gain * g
//   weight = shrink * weight - rate * first
//
// Where there is a second moment, g is divided by root_scale * sqrt(second) + epsilon on its way
// into the first, or with DIVIDES_LAST, the first is on its way out. Without a first, g stands in.
//
// Builds: 32 64
#version 450
#include "reals.glsl"
#include "math/all.glsl"

layout(constant_id = 1) const bool WIDE = false;
layout(constant_id = 2) const bool HAS_FIRST = false;
layout(constant_id = 3) const bool HAS_SECOND = false;
layout(constant_id = 4) const bool DIVIDES_LAST = false;
layout(constant_id = 5) const bool IN_TABLE = false;  // as in a replay

const uint TYPE = ELEMENT_BITS == 64 ? F64 : F32, COUNT = WIDE ? 4 : 1;

struct Rule {
    real shrink, rate, first_decay, first_gain, second_decay, second_gain, root_scale, epsilon;
};

layout(buffer_reference, buffer_reference_align = 16) readonly buffer Table { Rule rule; };

layout(push_constant) uniform Push {
    uvec2 table, gradient, weight, first, second;
    uint first_group, count;
    Rule rule;
} push;

// Debian 12's glslc cannot choose between two structs by ?:.
Rule given_rule() {
    if (IN_TABLE) return Table(push.table).rule;
    return push.rule;
}

Rule rule = given_rule();

// Updates the second moment, and returns its root. One that would overflow is kept as minus its root.
real update_second(inout real second, real gradient) {
    const real before = second;
    second = rule.second_decay * second + rule.second_gain * gradient * gradient;
    real root = quick_sqrt(second);
    FP_RARELY(is_negative(before) || !real_isfinite(second)) {
        const real old_root = is_negative(before) ? -before : real_sqrt(before);
        root = real_hypot(real_sqrt(rule.second_decay) * old_root,
                          real_sqrt(rule.second_gain) * gradient);
        second = real_square(root);
        if (real_isinf(second) && real_isfinite(root)) second = -root;
    }
    return root;
}

real4 divided(real4 move, real4 roots) {
    [[unroll]] for (uint i = 0; i < COUNT; i++)
        move[i] = quick_div(move[i], rule.root_scale * roots[i] + rule.epsilon);
    return move;
}

void main() {
    const uint index = group_index() * WORKGROUP + gl_LocalInvocationID.x;
    if (index >= push.count / COUNT) return;
    const int at = int(index * COUNT);
    real4 move = load_reals(push.gradient, at, TYPE, WIDE, COUNT);
    const real4 weight = load_reals(push.weight, at, TYPE, WIDE, COUNT);
    real4 first = load_reals(push.first, at, TYPE, WIDE, HAS_FIRST ? COUNT : 0);
    real4 second = load_reals(push.second, at, TYPE, WIDE, HAS_SECOND ? COUNT : 0);

    real4 roots = real4(0);
    [[unroll]] for (uint i = 0; i < (HAS_SECOND ? COUNT : 0); i++)
        roots[i] = update_second(second[i], move[i]);
    if (HAS_SECOND && !DIVIDES_LAST) move = divided(move, roots);
    if (HAS_FIRST) move = first = rule.first_decay * first + rule.first_gain * move;
    if (HAS_SECOND && DIVIDES_LAST) move = divided(move, roots);

    if (HAS_FIRST) store_reals(push.first, at, TYPE, WIDE, first);
    if (HAS_SECOND) store_reals(push.second, at, TYPE, WIDE, second);
    store_reals(push.weight, at, TYPE, WIDE, rule.shrink * weight - rule.rate * move);
}
