// How the invocations share the lines of split_loop.glsl.
#extension GL_KHR_shader_subgroup_vote : require
#include "split.glsl"

// What split_lines.comp has made, from a tile's first line and its first k on.
struct SplitLines {
    uvec2 first, exponents;
    uint units, last;  // from line to line, and the last line, which stands in for those past the edge
};

SplitLines split_lines_at(uvec2 all, uint lines, uint depth, uint first, uint last, uint first_k) {
    return SplitLines(word_address(all, int(first * depth + first_k)), word_address(all, int(lines * depth + first)), depth / 4, last - first);
}

const uint LIVE_LINES = LIVE_IS_A ? TILE_M : TILE_N, WEIGHT_LINES = TILE_M + TILE_N - LIVE_LINES;

// So many neighbours share a live line. They are few if it is the next line that lies next in memory.
const uint MOST_SHARERS = LIVE_RUNS_ALONG_K ? 8 : WORKGROUP >= 4 * LIVE_LINES ? 4 : WORKGROUP >= 2 * LIVE_LINES ? 2 : 1;
const uint SHARERS = TILE_K / 8 < MOST_SHARERS ? TILE_K / 8 : MOST_SHARERS;
const uint OWN_UNITS = TILE_K / 8 / SHARERS, LIVE_TURNS = (LIVE_LINES * SHARERS + WORKGROUP - 1) / WORKGROUP;

// Eight neighbours store at once, and take lines that share no bank.
uint live_line(uint turn) {
    const uint own = invocation_index() / SHARERS;
    const bool spreads = SHARERS > 1 && WORKGROUP / SHARERS % 8 == 0;
    return turn * (WORKGROUP / SHARERS) + (spreads ? own & ~7u | own % 4 * 2 | own % 8 / 4 : own);
}
