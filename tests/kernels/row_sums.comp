// Sums each row in one long loop, and then passes the sums through shared memory.
#version 450
#extension GL_EXT_buffer_reference : require

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const int TURN = 0;
layout(constant_id = 2) const int SPARE = 0;

// Constants of every kind that follow from those. The last divides by 0 unless TURN is set.
const ivec2 STEPS = ivec2(TURN, -7) / 2 + ivec2(gl_WorkGroupSize.xy);
const uvec2 CHOSEN = TURN < 0 ? uvec2(1, 2) : uvec2(3, 4);
const int PLACES = (STEPS.yx + ivec2(CHOSEN)).y + TURN % 3, UNUSED = 5 / TURN;
shared float sums[PLACES + 64 + SPARE];

layout(buffer_reference, buffer_reference_align = 16) buffer Floats { float at[]; };
layout(push_constant) uniform Push {
    Floats x, y;
    uint rows, columns;
    float start;
} push;

void main() {
    const uint row = gl_GlobalInvocationID.x, own = gl_LocalInvocationID.x;
    float sum = push.start;
    for (uint i = 0; i < push.columns && row < push.rows; i++) sum += push.x.at[row * push.columns + i];
    sums[PLACES + own] = TURN != 0 && UNUSED > 5 ? 0 : sum;
    barrier();
    // With TURN at 0, PLACES is 4 more than the workgroup.
    const int misplaced = sums.length() - 68 - SPARE - int(gl_WorkGroupSize.x);
    if (row < push.rows) push.y.at[row] = sums[PLACES + own] + misplaced;
}
