// Compares a whole output, with the guards around it and the gaps in it, against another that is
// known to be right. The two were poisoned differently, so a cell that holds its poison in both was
// never written, whatever values the kernel can produce.
//
//   STEPS  cells for each invocation
//
// Builds: 8 16 32 64
#version 450
#include "dtypes.glsl"
layout(constant_id = 2) const uint TYPE = F32;
#include "reals.glsl"
#include "math/all.glsl"

layout(constant_id = 1) const uint STEPS = 1;

layout(buffer_reference, buffer_reference_align = 4) buffer Counts {
    uint unwritten, different;
    uint last_different;  // the cell
};

layout(push_constant) uniform Push {
    uvec2 cells, witness, counts;
    uint first_group;
    uint count;
    uint poison, witness_poison;
    float allowed;   // the largest difference between two reals; 0 compares bits
    float rounding;  // allowed on top, as a share of their size
} push;

bool elements_agree(int cell) {
    const int element = TYPE == F64 ? cell / 2 : cell;
    const real a = load_real(push.cells, element, TYPE), b = load_real(push.witness, element, TYPE);
    return real_isfinite(a) && real_isfinite(b) &&
           abs(a - b) <= push.allowed + push.rounding * max(abs(a), abs(b));
}

void main() {
    uint unwritten = 0, different = 0, last_different = 0;
    uint index = group_index() * (WORKGROUP * STEPS) + gl_LocalInvocationID.x;
    for (uint step = 0; step < STEPS && index < push.count; step++, index += WORKGROUP) {
        const uint cell = load_cell(push.cells, int(index));
        const uint witness = load_cell(push.witness, int(index));
        if (cell == push.poison && witness == push.witness_poison) unwritten++;
        else if (cell != witness && (push.allowed == 0 || !elements_agree(int(index))))
            different++, last_different = index;
    }
    if (unwritten > 0) atomicAdd(Counts(push.counts).unwritten, unwritten);
    if (different == 0) return;
    atomicAdd(Counts(push.counts).different, different);
    atomicMax(Counts(push.counts).last_different, last_different);
}
