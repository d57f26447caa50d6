// The scaled sum of each row. With SKIPPED above 0 it is wrong, so that a profile holds a fault.
#version 450
#extension GL_EXT_buffer_reference : require

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint SKIPPED = 0;

layout(buffer_reference, buffer_reference_align = 16) buffer Floats { float at[]; };
layout(push_constant) uniform Push {
    Floats matrix, sums;
    uint rows, columns;
    float scale;
} push;

void main() {
    const uint row = gl_GlobalInvocationID.x;
    if (row >= push.rows) return;
    float sum = 0;
    for (uint i = SKIPPED; i < push.columns; i++) sum += push.matrix.at[row * push.columns + i];
    push.sums.at[row] = push.scale * sum;
}
