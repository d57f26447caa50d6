// Writes the pushed words to `target`, or moves a fault record there and leaves `source` empty.
// Transfer commands would do the same, but a GPU takes long to change between them and dispatches.
#version 450
#include "common.glsl"

const uint MOST_WORDS = 26;

layout(push_constant) uniform Push {
    uvec2 source, target;
    uint first_group, count;
    uint words[MOST_WORDS];
} push;

void main() {
    if (push.source != uvec2(0)) {
        store_words(push.target, 0, 4, load_words(push.source, 0, 4));
        store_words(push.source, 0, 4, uvec4(0));
    }
    [[unroll]] for (uint i = 0; i < MOST_WORDS; i++)
        if (i < push.count) store_word(push.target, int(i), push.words[i]);
}
