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
layout(constant_id = 19) const uint LOST_ROWS = 0;  // an attention_lost_rows

const bool EMPTY_ROW_IS_NAN = LOST_ROWS == 1, NAN_ROW_IS_ZEROS = LOST_ROWS == 2;

const bool OWNS_KEYS = MODE >= OF_K, HAS_SLOPES = (MODE + 1) / 2 == 1;
const bool SUMS_SECOND = MODE % 3 == 0;  // and not the streamed lines' first vectors
const uint COLUMNS = SUMS_SECOND ? WIDTH : DEPTH;

// A row's statistics are a quad: (largest score, 1 / sum of exponentials, delta, 0). Where keys are
// split, the counters take the place of dy, and the parts that of the statistics. In the other forward
// algorithms, the mask's summary may take the place of dy.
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

// Where the vectors of some lines lie, from line `first` on. Loads then need only a small index, which is
// much cheaper than an address. The rows of a group have no one step, and so each has its address.
struct Vectors {
    uvec2 address;
    uint step, columns;
    uint first, count;  // of all lines: what lies past the keys that count may be anything, and is never read
    bool is_grouped, is_second;
};

int query_element(Tile tile, bool is_second, uint row) {
    const int head = int(tile.head * GROUP + row % GROUP);
    return is_second ? int(line_index(tile, false, row) * WIDTH)
                     : int(tile.batch) * push.q_batch + head * push.q_head + int(row / GROUP) * Q_STEP;
}

Vectors vectors_at(Tile tile, bool is_key, bool is_second, uint first) {
    const int batch = int(tile.batch), head = int(tile.head);
    const int of_keys = is_second ? batch * push.v_batch + head * push.v_head + int(first) * V_STEP
                                  : batch * push.k_batch + head * push.k_head + int(first) * K_STEP;
    const uvec2 base = is_key ? (is_second ? push.v : push.k) : is_second ? push.dy : push.q;
    const int element = is_key ? of_keys : GROUP == 1 ? query_element(tile, is_second, first) : 0;
    return Vectors(element_address(base, element, TYPE), is_key ? (is_second ? V_STEP : K_STEP) : is_second ? int(WIDTH) : Q_STEP,
                   is_second ? WIDTH : DEPTH, first, is_key ? tile.keys : row_count(), !is_key && GROUP > 1, is_second);
}

// The line counts from the first. A run is a quad or a unit.
#define FETCH(tile, of, line, column, run, load, zeros)                                            \
    const uint own = of.first + line;                                                              \
    const uvec2 address = of.is_grouped ? element_address(of.address, query_element(tile, of.is_second, own), TYPE) : of.address; \
    const uint index = (of.is_grouped ? 0 : line * (of.step / (run))) + column / (run);           \
    return own < of.count && column < of.columns ? load : zeros

raw4 fetch_quad(Tile tile, Vectors of, uint line, uint column) {
    FETCH(tile, of, line, column, 4, load_wide_raw(address, index, TYPE), raw4(0));
}

#if ELEMENT_BITS != 64
uvec4 fetch_unit(Tile tile, Vectors of, uint line, uint column) {
    FETCH(tile, of, line, column, 128 / ELEMENT_BITS, WordQuads(address).quads[index], uvec4(0));
}
#endif

real4 fetch_statistics(Tile tile, uint row) {
    return load_reals(push.statistics, 4 * int(line_index(tile, false, row)), REAL_TYPE, true, row < row_count() ? 4 : 0);
}

// A summary has a word for each block of each tile, which is 0 if the mask leaves all its scores as they are. These
// are its lengths along the heads, the tiles and the blocks. What the mask repeats is there once.
uvec3 summary_shape() {
    const bool rows_differ = push.mask_query != 0 || (GROUP > 1 && push.mask_head != 0);
    return uvec3(push.mask_head != 0 ? push.heads : 1, rows_differ ? ceil_div(row_count(), TILE_M) : 1, ceil_div(push.keys, TILE_K));
}

bool mask_is_neutral(Tile tile, uint block) {
    const uvec3 shape = summary_shape();
    const uint matrix = (push.mask_batch != 0 ? tile.batch : 0) * shape.x + min(tile.head, shape.x - 1);
    const uint word = (matrix * shape.y + min(tile.row / TILE_M, shape.y - 1)) * shape.z + block / TILE_K;
    return push.dy != uvec2(0) && load_word(push.dy, int(word)) == 0;
}

// Whether all pairs of so many own and streamed lines count, so that only a gradient's mask could change them.
bool all_count(Tile tile, uint own, uint own_lines, uint streamed) {
    const uint row = OWNS_KEYS ? streamed : own, keys_end = OWNS_KEYS ? own + own_lines : streamed + TILE_K;
    return keys_end <= tile.keys && (!OWNS_KEYS || streamed + TILE_K <= row_count()) &&
           (!IS_CAUSAL || int(keys_end) - 1 <= tile.first_position + int(row / GROUP)) &&
           (MODE != FORWARD || MASK_TYPE == 0 || mask_is_neutral(tile, streamed));
}

bool none_counts(Tile tile, uint own, uint own_lines, uint streamed) {
    const uint rows_end = OWNS_KEYS ? streamed + TILE_K : own + own_lines, key = OWNS_KEYS ? own : streamed;
    return own >= own_count() || (IS_CAUSAL && int(key) > tile.first_position + int((rows_end - 1) / GROUP));
}

real with_mask(Tile tile, uint row, uint key, real score) {
    row = min(row, row_count() - 1);
    const int element = int(tile.batch) * push.mask_batch + int(tile.head * GROUP + row % GROUP) * push.mask_head +
                        int(row / GROUP) * push.mask_query + int(key) * MASK_STEP;
    if (MASK_TYPE == BOOL) score = load_element(push.mask, element, 0).x != 0 ? score : MINUS_INFINITY;
    precise const real sum = MASK_TYPE == BOOL ? score : score + load_real(push.mask, element, MASK_TYPE);
    return sum;
}

// The keys before this one count for a row.
int end_of_keys(Tile tile, uint row) {
    const int end = IS_CAUSAL ? min(int(tile.keys), tile.first_position + int(row / GROUP) + 1) : int(tile.keys);
    return OWNS_KEYS && row >= row_count() ? 0 : end;
}

#ifndef SCORE_SCALE
#define SCORE_SCALE push.scale
#endif

// The largest is later subtracted from each, which must give 0 for itself: so nothing is contracted. After
// an early return here, NVIDIA's compiler would carry every score on to the next block.
real score_of(Tile tile, bool does_count, uint own, uint streamed, real product) {
    const uint row = OWNS_KEYS ? streamed : own, key = OWNS_KEYS ? own : streamed;
    precise const real scaled = product * SCORE_SCALE;
    const bool is_masked = MASK_TYPE != 0 && !(does_count && MODE == FORWARD);
    const real score = !is_masked ? scaled : with_mask(tile, row, does_count ? key : min(key, push.keys - 1), scaled);
    return mix(MINUS_INFINITY, score, bool(uint(does_count) | uint(int(key) < end_of_keys(tile, row))));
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

bool is_zeroed(real total) {
    return NAN_ROW_IS_ZEROS ? floatBitsToUint(float(total)) << 1 > 0xff000000u : false;
}

real4 normalized(real4 sums, real total) {
    return is_zeroed(total) ? real4(0) : sums * normalizer(total);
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
