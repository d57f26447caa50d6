// Decides from the norm of all gradients what a step multiplies them by, and whether it is skipped.
// With SCALES_LOSS it also moves the scale of the loss, as PyTorch's GradScaler does. One invocation
// does it all.
//
// Builds: 32 64
#version 450
#include "reals.glsl"
#include "math/all.glsl"

layout(constant_id = 1) const bool SCALES_LOSS = false;

const uint TYPE = ELEMENT_BITS == 64 ? F64 : F32;

layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer Rule {
    uint growth_interval, clips;
    float growth, backoff;
    real max_norm, epsilon;
};

layout(push_constant) uniform Push {
    uvec2 rule, norm;
    uvec2 control;  // whether to skip, and the factor in f32 and in f64
    uvec2 true_norm, scale, clean_steps, skipped_steps;
    uint first_group;
    float least_scale, most_scale;
} push;

void move_scale(Rule rule, float scale, bool skips) {
    const uint clean = skips ? 0 : load_word(push.clean_steps, 0) + 1;
    const bool grows = clean >= rule.growth_interval;
    if (skips || grows) scale *= skips ? rule.backoff : rule.growth;
    store_word(push.scale, 0, floatBitsToUint(clamp(scale, push.least_scale, push.most_scale)));
    store_word(push.clean_steps, 0, grows ? 0 : clean);
    if (skips) store_word(push.skipped_steps, 0, load_word(push.skipped_steps, 0) + 1);
}

void main() {
    Rule rule = Rule(push.rule);
    const float scale = SCALES_LOSS ? uintBitsToFloat(load_word(push.scale, 0)) : 1;
    const real norm = real_div(load_real(push.norm, 0, TYPE), real(scale));
    const real allowed = real_div(rule.max_norm, norm + rule.epsilon);
    const real factor = real_div(rule.clips == 0 || real_lt(real(1), allowed) ? real(1) : allowed, real(scale));
    const bool skips = SCALES_LOSS && !real_isfinite(norm);
    store_word(push.control, 0, uint(skips));
    store_word(push.control, 1, floatBitsToUint(float(factor)));
    if (TYPE == F64) store_reals(push.control, 1, TYPE, false, real4(factor));
    store_word(push.true_norm, 0, floatBitsToUint(float(norm)));
    if (SCALES_LOSS) move_scale(rule, scale, skips);
}
