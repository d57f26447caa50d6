// Each output is a weighted sum of its row's neighbours, with the edges repeated.
//
//   WIDTH, HEIGHT  the workgroup's sides
//   ROWS           rows for each invocation
//   STAGED         whether a workgroup first copies its stretch of the rows to shared memory
#version 450
#extension GL_EXT_buffer_reference : require

// The parameters of blur.json, numbered in its order.
layout(constant_id = 0) const uint WIDTH = 1;
layout(constant_id = 1) const uint HEIGHT = 1;
layout(constant_id = 2) const uint ROWS = 1;
layout(constant_id = 3) const bool STAGED = false;
layout(local_size_x_id = 0, local_size_y_id = 1) in;

layout(buffer_reference, buffer_reference_align = 16) buffer Floats { float at[]; };

// Its buffers, then its sizes, then its scalars.
layout(push_constant) uniform Push {
    Floats image, weights, blurred;
    uint rows, columns, taps;
    float gain;
} push;

const uint MOST_TAPS = 32, PITCH = WIDTH + MOST_TAPS;
shared float stretches[STAGED ? HEIGHT * ROWS * PITCH : 1];

float pixel(uint row, uint shifted_column) {
    const int column = clamp(int(shifted_column - push.taps / 2), 0, int(push.columns) - 1);
    return push.image.at[min(row, push.rows - 1) * push.columns + column];
}

void main() {
    const uvec2 own = gl_LocalInvocationID.xy;
    const uint column = gl_GlobalInvocationID.x, first_row = gl_GlobalInvocationID.y * ROWS;
    if (STAGED) {
        for (uint i = 0; i < ROWS; i++)
            for (uint x = own.x; x < WIDTH + push.taps; x += WIDTH)
                stretches[(own.y * ROWS + i) * PITCH + x] =
                    pixel(first_row + i, gl_WorkGroupID.x * WIDTH + x);
        barrier();
    }

    float sums[ROWS];
    for (uint i = 0; i < ROWS; i++) sums[i] = 0;
    for (uint tap = 0; tap < push.taps; tap++)
        for (uint i = 0; i < ROWS; i++)
            sums[i] += push.weights.at[tap] *
                       (STAGED ? stretches[(own.y * ROWS + i) * PITCH + own.x + tap]
                               : pixel(first_row + i, column + tap));

    for (uint i = 0; i < ROWS; i++)
        if (column < push.columns && first_row + i < push.rows)
            push.blurred.at[(first_row + i) * push.columns + column] = push.gain * sums[i];
}
