// y = a * x + y, in place. A FLAW other than 0 makes it wrong, each in its own way.
#version 450
#extension GL_EXT_buffer_reference : require

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint FLAW = 0;
const uint SKIPS_LAST = 1, OVERRUNS = 2, DROPS_RAGGED_TAIL = 3, SPOILS_INPUT = 4;
const uint WRONG_IN_ONE_PLACE = 5, SPOILS_INPUT_AFTERWARDS = 6;

layout(buffer_reference, buffer_reference_align = 16) buffer Floats { float at[]; };
layout(push_constant) uniform Push {
    Floats x, y;
    uint n;
    float a;
} push;

void main() {
    const uint i = gl_GlobalInvocationID.x;
    const uint end = FLAW == SKIPS_LAST ? push.n - 1 : FLAW == DROPS_RAGGED_TAIL ? push.n & ~3u : push.n;
    if (FLAW == OVERRUNS && i == 0) push.y.at[push.n] = 0;
    if (i >= end || (FLAW == WRONG_IN_ONE_PLACE && i == 200001)) return;
    if (FLAW == SPOILS_INPUT) push.x.at[i] = 0;
    push.y.at[i] += push.a * push.x.at[i];
    if (FLAW == SPOILS_INPUT_AFTERWARDS && i == push.n - 1) push.x.at[i] += push.x.at[i] * 2e-7;
}
