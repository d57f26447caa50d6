// Writes so many pushed words to `target`, or moves fault records there and leaves `source` empty. An
// invocation takes one record. Transfer commands would do the same, but a GPU takes long to change
// between them and dispatches.
#version 450
#include "common.glsl"

const uint MOST_WORDS = 26;

layout(push_constant) uniform Push {
    uvec2 source, target;
    uint first_group, count;
    uint words[MOST_WORDS];
} push;

void main() {
    const uint own = gl_LocalInvocationID.x;
    if (push.source == uvec2(0)) {
        [[unroll]] for (uint i = 0; i < MOST_WORDS; i++)
            if (own == 0 && i < push.count) store_word(push.target, int(i), push.words[i]);
    } else if (4 * own < push.count) {
        store_words(push.target, int(4 * own), 4, load_words(push.source, int(4 * own), 4));
        store_words(push.source, int(4 * own), 4, uvec4(0));
    }
}
