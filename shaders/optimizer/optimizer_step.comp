// An optimizer's step on a weight and its moments, in place, or on all the weights of a list. An
// invocation takes UNROLL units: quads if WIDE, and else single elements.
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
layout(constant_id = 5) const bool IN_TABLE = false;  // the rule, as in a replay
layout(constant_id = 6) const bool HAS_LIST = false;

const uint TYPE = ELEMENT_BITS == 64 ? F64 : F32, COUNT = WIDE ? 4 : 1, UNROLL = 2;

struct Rule {
    real shrink, rate, first_decay, first_gain, second_decay, second_gain, root_scale, epsilon;
};

struct Entry {
    uvec2 gradient, weight, first, second;
    uint first_group, units;
};

layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer Table {
    Rule rule;
    layout(offset = 64) Entry entries[];
};

layout(push_constant) uniform Push {
    uvec2 table, gradient, weight, first, second;
    uint first_group, count;  // of the units, or of the entries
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
    FP_RARELY(real_signbit(before) || !real_isfinite(second)) {
        const real old_root = real_signbit(before) ? -before : real_sqrt(before);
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

// The last that begins at this workgroup or before.
Entry own_entry() {
    if (!HAS_LIST) return Entry(push.gradient, push.weight, push.first, push.second, 0, push.count);
    uint found = 0;
    for (uint left = push.count; left > 1; left -= left / 2)
        if (Table(push.table).entries[found + left / 2].first_group <= group_index()) found += left / 2;
    return Table(push.table).entries[found];
}

void main() {
    const Entry own = own_entry();
    const uint start = (group_index() - own.first_group) * (WORKGROUP * UNROLL) + gl_LocalInvocationID.x;
    real4 moves[UNROLL], weights[UNROLL], firsts[UNROLL], seconds[UNROLL];
    [[unroll]] for (uint i = 0; i < UNROLL; i++) {
        const int at = int(min(start + i * WORKGROUP, own.units - 1) * COUNT);
        moves[i] = load_reals(own.gradient, at, TYPE, WIDE, COUNT);
        weights[i] = load_reals(own.weight, at, TYPE, WIDE, COUNT);
        firsts[i] = load_reals(own.first, at, TYPE, WIDE, HAS_FIRST ? COUNT : 0);
        seconds[i] = load_reals(own.second, at, TYPE, WIDE, HAS_SECOND ? COUNT : 0);
    }
    [[unroll]] for (uint i = 0; i < UNROLL; i++) {
        if (start + i * WORKGROUP >= own.units) continue;
        const int at = int((start + i * WORKGROUP) * COUNT);
        real4 move = moves[i], first = firsts[i], second = seconds[i], roots = real4(0);
        [[unroll]] for (uint j = 0; j < (HAS_SECOND ? COUNT : 0); j++)
            roots[j] = update_second(second[j], move[j]);
        if (HAS_SECOND && !DIVIDES_LAST) move = divided(move, roots);
        if (HAS_FIRST) move = first = rule.first_decay * first + rule.first_gain * move;
        if (HAS_SECOND && DIVIDES_LAST) move = divided(move, roots);

        if (HAS_FIRST) store_reals(own.first, at, TYPE, WIDE, first);
        if (HAS_SECOND) store_reals(own.second, at, TYPE, WIDE, second);
        store_reals(own.weight, at, TYPE, WIDE, rule.shrink * weights[i] - rule.rate * move);
    }
}
