// Convolution of f32 with a window of 3 x 3, by Winograd's F(2 x 2, 3 x 3): a patch of 2 x 2 pixels of y takes 16
// multiplications for each channel, and not 36. Larger patches would take fewer, but then a pixel would
// suffer from elements outside its window.
//
// That is a product of filters and patches at each of 16 points, over the channels, which are k. A workgroup
// has 16 or 32 invocations for each point, and 32 patches. It transforms x on the way into shared memory, and the
// sums on their way out. w comes from conv_winograd_pack.comp. All else is row-major.
//
//   THREAD_M      filters for each invocation, which has 8 patches
//   ROWS_AT_ONCE  of those filters, how many pass through shared memory together
//
// Folded
#version 450
#include "conv.glsl"

layout(constant_id = 4) const uint THREAD_M = 8;
layout(constant_id = 5) const uint ROWS_AT_ONCE = 1;
layout(constant_id = 6) const uint TILE_K = 8;
layout(constant_id = 7) const uint STAGES = 1;
layout(constant_id = 8) const bool ROLLED = false;

const uint LANES_M = WORKGROUP / 64, TILE_M = LANES_M * THREAD_M, PATCHES = 32, BLOCKS_M = THREAD_M / 4;
const uint FILTER_QUADS = TILE_K * 16 * TILE_M / 4, STAGE_QUADS = FILTER_QUADS + TILE_K * 16 * PATCHES / 4;
const uint FILTER_LOADS = FILTER_QUADS / WORKGROUP;
shared vec4 quads[STAGES * STAGE_QUADS];

vec4 sums[THREAD_M * 2], x_fetched[4];
uvec4 filters_fetched[FILTER_LOADS];

struct Tile {
    uint group, split, first_filter, first_patch, first_k, end_k;
};

struct Patch {
    uint image;
    uvec2 first;  // in y
};

uvec2 patches_of_plane() {
    return (push.out_size + 1) / 2;
}

Patch patch_at(uint index) {
    const uvec2 count = patches_of_plane();
    const uint strip = index / count.y, image = strip / count.x;
    return Patch(image, 2 * uvec2(strip - image * count.x, index - strip * count.y));
}

// Tiles run through the filters first, so that those which gather the same pixels run together.
Tile locate(uint index) {
    const uint down = ceil_div(push.filters, TILE_M), across = ceil_div(push.images * patches_of_plane().x * patches_of_plane().y, PATCHES);
    const uint matrix = index / (down * across), split = SPLITS_K ? matrix / push.filter_groups : 0, first_k = split * push.split_depth;
    return Tile(matrix - split * push.filter_groups, split, index % down * TILE_M, index / down % across * PATCHES, first_k,
                min(first_k + push.split_depth, push.depth));
}

bool loads_x() {
    return TILE_K * PATCHES == WORKGROUP || gl_LocalInvocationID.x < TILE_K * PATCHES;
}

// A bit for each of the 4 x 4 elements under a patch that lies in the image.
uint elements_inside(Patch own) {
    const uvec2 corner = own.first - push.padding;
    uint bits = 0;
    [[unroll]] for (uint i = 0; i < 16; i++) bits |= uint(all(lessThan(corner + uvec2(i / 4, i % 4), push.size))) << i;
    return own.image < push.images ? bits : 0;
}

// `origin` is the first of those, in the group's first channel. Past the last channel, that one stands in,
// and meets weights of 0.
void fetch_x(uint origin, uint inside, uint k) {
    const uint first = origin + min(k + gl_LocalInvocationID.x / PATCHES, push.channels - 1) * in_plane();
    [[unroll]] for (uint row = 0; row < 4; row++) {
        const uvec2 address = word_address(push.x, int(first + row * push.size.y));
        [[unroll]] for (uint column = 0; column < 4; column++)
            x_fetched[row][column] = (inside & 1 << 4 * row + column) != 0 ? uintBitsToFloat(Words(address).words[column]) : 0;
    }
}

void fetch_slice(Tile tile, uint origin, uint inside, uint k) {
    const uint line = (tile.group * ceil_div(push.filters, TILE_M) + tile.first_filter / TILE_M) * push.depth + k;
    const uvec2 slice = word_address(push.w, int(line * 16 * TILE_M + 4 * gl_LocalInvocationID.x));
    [[unroll]] for (uint i = 0; i < FILTER_LOADS; i++) filters_fetched[i] = WordQuads(slice).quads[i * WORKGROUP];
    if (loads_x()) fetch_x(origin, inside, k);
}

#define AT_POINT(point, a, b, c, d) ((point) == 0 ? a - c : (point) == 1 ? b + c : (point) == 2 ? c - b : b - d)

void share_slice(uint stage_start) {
    const uint own = gl_LocalInvocationID.x;
    [[unroll]] for (uint i = 0; i < FILTER_LOADS; i++) quads[stage_start + i * WORKGROUP + own] = uintBitsToFloat(filters_fetched[i]);
    if (!loads_x()) return;
    const uint first = stage_start + FILTER_QUADS + own / PATCHES * 16 * (PATCHES / 4) + own % PATCHES / 4;
    [[unroll]] for (uint row = 0; row < 4; row++) {
        const vec4 of = AT_POINT(row, x_fetched[0], x_fetched[1], x_fetched[2], x_fetched[3]);
        [[unroll]] for (uint column = 0; column < 4; column++)
            quads[first + (4 * row + column) * (PATCHES / 4)][own % 4] = AT_POINT(column, of.x, of.y, of.z, of.w);
    }
}

// Among the invocations of its point. Neighbours form squares of four, which share their loads.
uvec2 own_place() {
    const uint lane = gl_LocalInvocationID.x % (4 * LANES_M);
    return uvec2(lane / 8 * 2 + lane / 2 % 2, lane / 4 % 2 * 2 + lane % 2);
}

// As in product/main_loop.glsl, the columns go back and forth.
void multiply_channel(uint stage_start, uint k) {
    const uint own = gl_LocalInvocationID.x, line = 16 * k + own / (4 * LANES_M);
    const uint first = stage_start + FILTER_QUADS + line * (PATCHES / 4) + own_place().y;
    const vec4 patches[2] = vec4[2](quads[first], quads[first + 4]);
    [[unroll]] for (uint block = 0; block < BLOCKS_M; block++) {
        const vec4 filters = quads[stage_start + line * (TILE_M / 4) + LANES_M * block + own_place().x];
        [[unroll]] for (uint step = 0; step < 32; step++) {
            const uint i = step / 8, j = i % 2 == 0 ? step % 8 : 7 - step % 8, at = 2 * (4 * block + i) + j / 4;
            sums[at][j % 4] = fma(filters[i], patches[j / 4][j % 4], sums[at][j % 4]);
        }
    }
}

// Odd points have the halves of their patches swapped, which spreads the loads over the banks.
uint place_of_sums(uint point, uint row, uint lane, uint quad) {
    return ((point * ROWS_AT_ONCE + row) * LANES_M + lane) * (PATCHES / 4) + (quad ^ (point + lane) % 2 * 4);
}

void share_rows(uint first) {
    const uint own = gl_LocalInvocationID.x;
    [[unroll]] for (uint i = 0; i < 2 * ROWS_AT_ONCE; i++)
        quads[place_of_sums(own / (4 * LANES_M), i / 2, own_place().x, i % 2 * 4 + own_place().y)] = sums[2 * first + i];
}

// On the way out, an invocation has one column of a patch, for a filter of each row.
vec2 column_of_y(uint row) {
    const uint own = gl_LocalInvocationID.x, place = own / 2 % PATCHES, column = own % 2;
    vec4 rows;
    [[unroll]] for (uint i = 0; i < 4; i++) {
        vec3 of;
        [[unroll]] for (uint j = 0; j < 3; j++) of[j] = quads[place_of_sums(4 * i + column + j, row, own / 64, place / 4)][place % 4];
        rows[i] = fma(column == 0 ? 1.0 : -1.0, of.y + of.z, of.x);
    }
    return vec2(rows.x + (rows.y + rows.z), rows.y - (rows.z + rows.w));
}

bool is_finite(float x) {
    return floatBitsToUint(x) << 1 < 0xff000000u;
}

// The transforms turn Inf into NaN, and may overflow. So a sum that is not finite is taken again, plainly,
// from the weights as they were given. Those take the place of the counters.
float plain_sum(Tile tile, uint image, uint own_filter, uvec2 pixel) {
    float sum = 0;
    [[dont_unroll]] for (uint k = 9 * tile.first_k; k < 9 * min(tile.end_k, push.channels) && floatBitsToUint(sum) << 1 <= 0xff000000u; k++) {
        const uvec2 at = pixel - push.padding + uvec2(k % 9 / 3, k % 3);
        const uint element = x_element(image, tile.group * push.channels + k / 9, at);
        sum = fma(load_reals(push.x, int(element), F32, false, all(lessThan(at, push.size)) ? 1 : 0).x,
                  load_real(push.counters, int(w_element(own_filter, 0, k)), F32), sum);
    }
    return sum;
}

void store_rows(Tile tile, Patch own, uint first) {
    const uvec2 pixel = own.first + uvec2(0, gl_LocalInvocationID.x % 2);
    const uint in_group = tile.first_filter + first / 4 * 4 * LANES_M + gl_LocalInvocationID.x / 64 * 4 + first % 4;
    const uint own_filter = tile.group * push.filters + in_group;
    uint to_repeat = 0;
    [[unroll]] for (uint row = 0; row < ROWS_AT_ONCE; row++) {
        const vec2 column = column_of_y(row);
        [[unroll]] for (uint i = 0; i < 2; i++) {
            const bool exists = own.image < push.images && in_group + row < push.filters && all(lessThan(pixel + uvec2(i, 0), push.out_size));
            const uint element = tile.split * out_count() + y_element(own.image, own_filter + row, (pixel.x + i) * push.out_size.y + pixel.y);
            waiting[2 * row + i] = Sums(exists, int(element), own_filter + row, own_filter + row, vec4(column[i]));
            to_repeat |= uint(exists && !is_finite(column[i])) << 2 * row + i;
        }
    }
    [[dont_unroll]] for (; to_repeat != 0; to_repeat &= to_repeat - 1) {
        const uint slot = findLSB(to_repeat);
        const float sum = plain_sum(tile, own.image, own_filter + slot / 2, pixel + uvec2(slot % 2, 0));
        [[unroll]] for (uint each = 0; each < 2 * ROWS_AT_ONCE; each++) waiting[each].quad.x = each == slot ? sum : waiting[each].quad.x;
    }
    if (HAS_OUTPUT_HOOK) store_waiting(epilogue());
    else store_together(epilogue(), 2 * ROWS_AT_ONCE);
}

void main() {
    const Tile tile = locate(group_index());
    const Patch loaded = patch_at(tile.first_patch + gl_LocalInvocationID.x % PATCHES);
    [[unroll]] for (uint i = 0; i < 2 * THREAD_M; i++) sums[i] = vec4(0);
    const uint origin = x_element(loaded.image, tile.group * push.channels, loaded.first - push.padding), inside = elements_inside(loaded);
    fetch_slice(tile, origin, inside, tile.first_k);
    uint stage_start = 0;
    [[dont_unroll]] for (uint next = tile.first_k + TILE_K; next <= tile.end_k; next += TILE_K) {
        if (STAGES == 2) stage_start = STAGE_QUADS - stage_start;
        else barrier();
        share_slice(stage_start);
        barrier();
        if (next < tile.end_k) fetch_slice(tile, origin, inside, next);
        if (ROLLED) [[dont_unroll]] for (uint k = 0; k < TILE_K; k++) multiply_channel(stage_start, k);
        else [[unroll]] for (uint k = 0; k < TILE_K; k++) multiply_channel(stage_start, k);
    }

    const Patch stored = patch_at(tile.first_patch + gl_LocalInvocationID.x / 2 % PATCHES);
    [[dont_unroll]] for (uint first = 0; first < THREAD_M; first += ROWS_AT_ONCE) {
        barrier();
        [[unroll]] for (uint each = 0; each < THREAD_M; each += ROWS_AT_ONCE)
            if (each == first) share_rows(each);
        barrier();
        store_rows(tile, stored, first);
    }
}
