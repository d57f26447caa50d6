// Scales and splits the lines of an f32 operand for product/split_loop.glsl. The result has the lines, as
// split.glsl lays them out, and then a word for each with its exponent.
//
// k runs through the channels, padded to quads, and then through the taps. A workgroup takes LINES lines.
//
//   LINES_ARE_ADJACENT  neighbouring invocations take neighbouring lines, and not the next units of one
#version 450
#include "reals.glsl"
#include "split.glsl"

layout(constant_id = 1) const bool LINES_ARE_ADJACENT = false;

layout(push_constant) uniform Push {
    uvec2 from, to;
    uint first_group;
    uint lines, channels, taps, depth;
    int line_step, channel_step, tap_step;
} push;

const uint LINES = LINES_ARE_ADJACENT ? 8 : 2, SHARERS = WORKGROUP / LINES;
shared uint largest[LINES];

uvec4 fetch_quad(uint line, uint k) {
    const uint padded = (push.channels + 3) & ~3u, tap = k / padded, channel = k - tap * padded;
    const int first = int(line) * push.line_step + int(tap) * push.tap_step + int(channel) * push.channel_step;
    uvec4 quad = uvec4(0);
    [[unroll]] for (int i = 0; i < 4; i++)
        if (tap < push.taps && channel + i < push.channels) quad[i] = load_word(push.from, first + i * push.channel_step);
    return quad;
}

void main() {
    const uint own = gl_LocalInvocationID.x, slot = LINES_ARE_ADJACENT ? own % LINES : own / SHARERS;
    const uint line = group_index() * LINES + slot, first_k = 8 * (LINES_ARE_ADJACENT ? own / LINES : own % SHARERS);
    const uint end = line < push.lines ? push.depth : 0;
    if (own < LINES) largest[own] = 0;
    barrier();
    uvec4 most = uvec4(0);
    for (uint k = first_k; k < end; k += 8 * SHARERS)
        most = max(most, max(fetch_quad(line, k) & 0x7fffffffu, fetch_quad(line, k + 4) & 0x7fffffffu));
    atomicMax(largest[slot], max(max(most.x, most.y), max(most.z, most.w)));
    barrier();

    const int exponent = exponent_for(largest[slot]);
    if (first_k == 0 && end > 0) store_word(push.to, int(push.lines * push.depth + line), exponent);
    for (uint k = first_k; k < end; k += 8 * SHARERS) {
        const uvec4 first = split_with_care(fetch_quad(line, k_of_quad(k, 0)), power_of_two(-exponent));
        const uvec4 second = split_with_care(fetch_quad(line, k_of_quad(k, 1)), power_of_two(-exponent));
        const int word = int(line * push.depth + 4 * unit_of_high(k));
        store_words(push.to, word, 4, uvec4(first.xy, second.xy));
        store_words(push.to, word + int(4 * TO_LOW), 4, uvec4(first.zw, second.zw));
    }
}
