// What the attention shaders share. The host's side is lib/kernels/attention/record.c.
//
// A tile owns some lines, and the lines of the other kind stream past it in blocks. A line is a key or a
// row, and the rows are the queries of all heads that share their keys. Each line has a first vector,
// q or k, and a second, dy or v. A score is the product of two first vectors, and a slope that of two
// second ones. With p = softmax(scale * scores + mask), the result is a sum over the streamed lines:
//
//   MODE     owns  result
//   FORWARD  rows  y  = sum(p v)
//   OF_Q     rows  dq = scale * sum(p (slope - delta) k), where delta = dy . y
//   OF_K     keys  dk = scale * sum(p (slope - delta) q)
//   OF_V     keys  dv = sum(p dy)
//
// The first two keep a running softmax. OF_Q leaves its outcome in the statistics for the last two.
//
//   TILE_M, TILE_N  the lines and the columns of the result that a workgroup computes
//   TILE_K          the lines of a block
#include "reals.glsl"
#include "elements.glsl"
#if ELEMENT_BITS == 64
#include "math/all.glsl"
#endif

const uint FORWARD = 0, OF_Q = 1, OF_K = 2, OF_V = 3;

layout(constant_id = 1) const uint TILE_M = 32;
layout(constant_id = 2) const uint TILE_N = 32;
layout(constant_id = 3) const uint TILE_K = 32;
layout(constant_id = 4) const uint MODE = FORWARD;
layout(constant_id = 5) const uint TYPE = F32;
layout(constant_id = 6) const uint DEPTH = 8;  // of a first vector, and WIDTH of a second: multiples of 8
layout(constant_id = 7) const uint WIDTH = 8;
layout(constant_id = 8) const uint GROUP = 1;  // heads of q for each head of k and v
layout(constant_id = 9) const bool IS_CAUSAL = false;
layout(constant_id = 10) const uint MASK_TYPE = 0;
layout(constant_id = 11) const int MASK_STEP = 1;  // from key to key
layout(constant_id = 12) const uint LENGTH_WORDS = 0;
layout(constant_id = 13) const int LENGTH_STEP = 0;  // from batch to batch
layout(constant_id = 14) const int Q_STEP = 8;       // from line to line
layout(constant_id = 15) const int K_STEP = 8;
layout(constant_id = 16) const int V_STEP = 8;
layout(constant_id = 17) const bool SPLITS_KEYS = false;
layout(constant_id = 18) const bool WRITES_STATISTICS = false;
layout(constant_id = 19) const bool EMPTY_ROW_IS_NAN = false;

const bool OWNS_KEYS = MODE >= OF_K, HAS_SLOPES = (MODE + 1) / 2 == 1;
const bool SUMS_SECOND = MODE % 3 == 0;  // and not the streamed lines' first vectors
const uint COLUMNS = SUMS_SECOND ? WIDTH : DEPTH;

// A row's statistics are a quad: (largest score, 1 / sum of exponentials, delta, 0). Where keys are
// split, the counters take the place of dy, and the parts that of the statistics.
layout(push_constant) uniform Push {
    uvec2 q, k, v, mask, lengths, dy, statistics, result;
    uint first_group;
    uint heads, queries, keys, splits;  // The heads are those of k.
    int q_batch, q_head, k_batch, k_head, v_batch, v_head;
    int mask_batch, mask_head, mask_query;
    real scale;
} push;

#include "product/epilogue.glsl"

#if ELEMENT_BITS == 64
#define REAL_TYPE F64
#define LOWEST packDouble2x32(uvec2(~0u, 0xffefffffu))
#define exponential real_exp
#else
#define REAL_TYPE F32
#define LOWEST uintBitsToFloat(0xff7fffffu)
#define exponential exp
#endif
#define MINUS_INFINITY real(uintBitsToFloat(0xff800000u))

struct Tile {
    uint batch, head, split;
    uint row, column;   // its first own line, of either kind, and its first column
    uint first, end;    // of the streamed lines
    uint keys;          // that count
    int first_position; // among the keys, of the first query
};

uint ceil_div(uint value, uint divisor) {
    return (value + divisor - 1) / divisor;
}

uint row_count() {
    return push.queries * GROUP;
}

uint own_count() {
    return OWNS_KEYS ? push.keys : row_count();
}

// No sum of it and a count of queries overflows, and the limit is past any key.
int length_of(uint batch) {
    if (LENGTH_WORDS == 0) return int(push.keys);
    const uvec2 words = load_words(push.lengths, int(batch * LENGTH_WORDS) * LENGTH_STEP, max(LENGTH_WORDS, 1)).xy;
    if (int(LENGTH_WORDS == 2 ? words.y : words.x) < 0) return 0;
    return int(min(LENGTH_WORDS == 2 && words.y != 0 ? ~0u : words.x, push.keys + push.queries));
}

// The tiles of a head run together, and so share its lines in the cache. The longest go first.
Tile locate(uint index) {
    const uint across = (COLUMNS + TILE_N - 1) / TILE_N, down = ceil_div(own_count(), TILE_M);
    const uint splits = SPLITS_KEYS ? push.splits : 1, part = index / across / down;
    const uint place = index / across - part * down, matrix = part / splits;
    Tile tile;
    tile.batch = matrix / push.heads;
    tile.head = matrix - tile.batch * push.heads;
    tile.split = part - matrix * splits;
    tile.row = (OWNS_KEYS ? place : down - 1 - place) * TILE_M;
    tile.column = index % across * TILE_N;
    const int length = length_of(tile.batch);
    tile.keys = min(uint(length), push.keys);
    tile.first_position = length - int(push.queries);
    tile.first = 0;
    tile.end = !OWNS_KEYS ? tile.keys : tile.row < tile.keys ? row_count() : 0;
    if (IS_CAUSAL && OWNS_KEYS)
        tile.first = uint(clamp(int(tile.row) - tile.first_position, 0, int(push.queries))) * GROUP;
    if (IS_CAUSAL && !OWNS_KEYS)
        tile.end = uint(clamp(tile.first_position + int((tile.row + TILE_M - 1) / GROUP) + 1, 0, int(tile.end)));
    if (SPLITS_KEYS) {
        const uint share = ceil_div(ceil_div(tile.end, TILE_K), splits) * TILE_K;
        tile.first = tile.split * share;
        tile.end = min(tile.end, tile.first + share);
    }
    return tile;
}

// Among all lines of its kind, as they lie in a row-major array.
uint line_index(Tile tile, bool is_key, uint line) {
    const uint matrix = tile.batch * push.heads + tile.head;
    return is_key ? matrix * push.keys + line : (matrix * GROUP + line % GROUP) * push.queries + line / GROUP;
}

uvec2 vector_address(Tile tile, bool is_key, bool is_second, uint line, uint column) {
    const int batch = int(tile.batch), head = int(tile.head), at = int(column);
    if (is_key && is_second)
        return element_address(push.v, batch * push.v_batch + head * push.v_head + int(line) * V_STEP + at, TYPE);
    if (is_key)
        return element_address(push.k, batch * push.k_batch + head * push.k_head + int(line) * K_STEP + at, TYPE);
    if (is_second) return element_address(push.dy, int(line_index(tile, false, line) * WIDTH) + at, TYPE);
    const int own_head = int(tile.head * GROUP + line % GROUP);
    return element_address(push.q, batch * push.q_batch + own_head * push.q_head + int(line / GROUP) * Q_STEP + at, TYPE);
}

// What lies past the keys that count may be anything, so it is never read.
bool vector_exists(Tile tile, bool is_key, bool is_second, uint line, uint column) {
    return line < (is_key ? tile.keys : row_count()) && column < (is_second ? WIDTH : DEPTH);
}

raw4 fetch_quad(Tile tile, bool is_key, bool is_second, uint line, uint column) {
    const uvec2 address = vector_address(tile, is_key, is_second, line, column);
    return vector_exists(tile, is_key, is_second, line, column) ? load_wide_raw(address, 0, TYPE) : raw4(0);
}

uvec4 fetch_unit(Tile tile, bool is_key, bool is_second, uint line, uint column) {
    const uvec2 address = vector_address(tile, is_key, is_second, line, column);
    return vector_exists(tile, is_key, is_second, line, column) ? load_words(address, 0, 4) : uvec4(0);
}

real4 fetch_statistics(Tile tile, uint row) {
    return load_reals(push.statistics, 4 * int(line_index(tile, false, row)), REAL_TYPE, true, row < row_count() ? 4 : 0);
}

// Whether all pairs of so many own and streamed lines count, so that only a mask could change them.
bool all_count(Tile tile, uint own, uint own_lines, uint streamed) {
    const uint row = OWNS_KEYS ? streamed : own, keys_end = OWNS_KEYS ? own + own_lines : streamed + TILE_K;
    return keys_end <= tile.keys && (!OWNS_KEYS || streamed + TILE_K <= row_count()) &&
           (!IS_CAUSAL || int(keys_end) - 1 <= tile.first_position + int(row / GROUP));
}

bool none_counts(Tile tile, uint own, uint own_lines, uint streamed) {
    const uint rows_end = OWNS_KEYS ? streamed + TILE_K : own + own_lines, key = OWNS_KEYS ? own : streamed;
    return own >= own_count() || (IS_CAUSAL && int(key) > tile.first_position + int((rows_end - 1) / GROUP));
}

real with_mask(Tile tile, uint row, uint key, real score) {
    row = min(row, row_count() - 1);
    const int element = int(tile.batch) * push.mask_batch + int(tile.head * GROUP + row % GROUP) * push.mask_head +
                        int(row / GROUP) * push.mask_query + int(key) * MASK_STEP;
    if (MASK_TYPE == BOOL) return load_element(push.mask, element, 0).x != 0 ? score : MINUS_INFINITY;
    precise const real sum = score + load_real(push.mask, element, MASK_TYPE);
    return sum;
}

// The largest is later subtracted from each, which must give 0 for itself: so nothing is contracted.
real score_of(Tile tile, bool does_count, uint own, uint streamed, real product) {
    const uint row = OWNS_KEYS ? streamed : own, key = OWNS_KEYS ? own : streamed;
    precise real score = product * push.scale;
    if (MASK_TYPE != 0) score = with_mask(tile, row, does_count ? key : min(key, push.keys - 1), score);
    if (does_count) return score;
    const bool exists = key < tile.keys && (!OWNS_KEYS || row < row_count());
    return exists && (!IS_CAUSAL || int(key) <= tile.first_position + int(row / GROUP)) ? score : MINUS_INFINITY;
}

// A score may be rounded otherwise than when the statistics were taken.
real probability(real score, real4 statistics) {
    const real share = exponential(score - statistics.x) * statistics.y;
    return share > 1 ? 1 : share;
}

real normalizer(real total) {
    const real of_empty = EMPTY_ROW_IS_NAN ? real(uintBitsToFloat(0x7fc00000u)) : 0;
    return total == 0 ? of_empty : 1 / total;
}

// A split's part of a row is its sums, and then a quad of (largest score, sum of exponentials).
const uint PART_QUADS = WIDTH / 4 + 1;

uint first_quad_of_part(uint row_index, uint split) {
    return (row_index * push.splits + split) * PART_QUADS;
}

// Of a tile that owns rows, with the running softmax's outcome.
void store_statistics(Tile tile, uint row, real largest, real total) {
    if (row >= row_count() || tile.column > 0) return;
    const uint index = line_index(tile, false, row);
    if (SPLITS_KEYS)
        store_reals(push.statistics, 4 * int(first_quad_of_part(index, tile.split) + PART_QUADS - 1), REAL_TYPE, true,
                    real4(largest, total, 0, 0));
    if (!WRITES_STATISTICS) return;
    store_reals(push.statistics, 4 * int(index), REAL_TYPE, false, real4(largest));
    store_reals(push.statistics, 4 * int(index) + 1, REAL_TYPE, false, real4(normalizer(total)));
}

Epilogue result_epilogue() {
    return Epilogue(push.result, uvec2(0), HAS_SLOPES ? push.scale : real(1), real(0), TYPE, true, false, false);
}

// Sums that are split go to their parts.
Epilogue epilogue() {
    if (SPLITS_KEYS) return Epilogue(push.statistics, uvec2(0), real(1), real(0), REAL_TYPE, true, false, false);
    return result_epilogue();
}

bool is_in_c(uint row, uint column) {
    return row < own_count() && column < COLUMNS;
}

Sums sums_at(Tile tile, uint row, uint column, real4 quad) {
    const uint index = line_index(tile, OWNS_KEYS, row);
    const uint first = SPLITS_KEYS ? 4 * first_quad_of_part(index, tile.split) : index * COLUMNS;
    return Sums(is_in_c(row, column), int(first + column), row, column, quad);
}
