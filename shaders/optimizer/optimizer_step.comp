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
// With IS_CONTROLLED, step_control.comp has decided on a factor for g, or to skip the step. With
// COUNTS_SKIPS each weight counts those, so only the device knows how to correct Adam's bias. Then
// root_scale comes as the number of the step, with the skipped ones among them.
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
layout(constant_id = 7) const bool IS_CONTROLLED = false;
layout(constant_id = 8) const bool COUNTS_SKIPS = false;

const uint TYPE = ELEMENT_BITS == 64 ? F64 : F32, COUNT = WIDE ? 4 : 1, UNROLL = 2;

struct Rule {
    real shrink, rate, first_decay, first_gain, second_decay, second_gain, root_scale, epsilon;
};

struct Entry {
    uvec2 gradient, weight, first, second, skips;
    uint first_group, units;
};

layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer Table {
    Rule rule;
    layout(offset = 64) Entry entries[];
};

layout(push_constant) uniform Push {
    uvec2 table, control, gradient, weight, first, second, skips;
    uint first_group, count;  // of the units, or of the entries
    Rule rule;
} push;

#include "list.glsl"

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

Entry own_entry() {
    if (HAS_LIST) return listed_entry(push.table, push.count);
    return Entry(push.gradient, push.weight, push.first, push.second, push.skips, 0, push.count);
}

// 1 - (1 - gain)^steps
real bias_of(real gain, real steps) {
    return -real_expm1(real_mul(steps, real_log1p(-gain)));
}

void correct_bias(uint skips) {
    const real steps = max(rule.root_scale - real(skips), real(1));
    rule.rate = real_div(rule.rate, bias_of(rule.first_gain, steps));
    rule.root_scale = real_rsqrt(bias_of(rule.second_gain, steps));
}

void main() {
    const Entry own = own_entry();
    const uint start = (group_index() - own.first_group) * (WORKGROUP * UNROLL) + gl_LocalInvocationID.x;
    if (IS_CONTROLLED && load_word(push.control, 0) != 0) {
        if (COUNTS_SKIPS && start == 0) store_word(own.skips, 0, load_word(own.skips, 0) + 1);
        return;
    }
    const real factor = IS_CONTROLLED ? load_real(push.control, 1, TYPE) : real(1);
    const uint skips = COUNTS_SKIPS && DIVIDES_LAST ? load_word(own.skips, 0) : 0;
    real4 moves[UNROLL], weights[UNROLL], firsts[UNROLL], seconds[UNROLL];
    [[unroll]] for (uint i = 0; i < UNROLL; i++) {
        const int at = int(min(start + i * WORKGROUP, own.units - 1) * COUNT);
        moves[i] = load_reals(own.gradient, at, TYPE, WIDE, COUNT);
        weights[i] = load_reals(own.weight, at, TYPE, WIDE, COUNT);
        firsts[i] = load_reals(own.first, at, TYPE, WIDE, HAS_FIRST ? COUNT : 0);
        seconds[i] = load_reals(own.second, at, TYPE, WIDE, HAS_SECOND ? COUNT : 0);
    }
    if (COUNTS_SKIPS && DIVIDES_LAST) correct_bias(skips);
    [[unroll]] for (uint i = 0; i < UNROLL; i++) {
        if (start + i * WORKGROUP >= own.units) continue;
        const int at = int((start + i * WORKGROUP) * COUNT);
        // Regrouped, the square of a scaled gradient might overflow.
        precise const real4 gradient = IS_CONTROLLED ? moves[i] * factor : moves[i];
        real4 move = gradient, first = firsts[i], second = seconds[i], roots = real4(0);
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
