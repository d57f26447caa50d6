#include "kernels/random/algorithms.h"

#include "base/error.h"
#include "base/numbers.h"
#include <stdlib.h>

void philox_block(const uint32_t counter[4], uint64_t key, uint32_t block[4]) {
    uint32_t key_low = (uint32_t)key, key_high = (uint32_t)(key >> 32);
    memcpy(block, counter, 4 * sizeof *block);
    for (int round = 0; round < 10; round++) {
        const uint64_t first = UINT64_C(0xd2511f53) * block[0];
        const uint64_t second = UINT64_C(0xcd9e8d57) * block[2];
        block[0] = (uint32_t)(second >> 32) ^ block[1] ^ key_low;
        block[1] = (uint32_t)second;
        block[2] = (uint32_t)(first >> 32) ^ block[3] ^ key_high;
        block[3] = (uint32_t)first;
        key_low += 0x9e3779b9U;
        key_high += 0xbb67ae85U;
    }
}

pcg_step pcg_jump(uint64_t stream, uint64_t count) {
    pcg_step total = {1, 0}, power = {UINT64_C(6364136223846793005), 2 * stream + 1};
    for (; count > 0; count /= 2) {
        if (count % 2)
            total = (pcg_step){total.multiplier * power.multiplier,
                               total.increment * power.multiplier + power.increment};
        power = (pcg_step){power.multiplier * power.multiplier,
                           power.increment * power.multiplier + power.increment};
    }
    return total;
}

uint64_t pcg_state_at(uint64_t seed, uint64_t stream, uint64_t position) {
    const pcg_step jump = pcg_jump(stream, position + 1);
    return (seed + 2 * stream + 1) * jump.multiplier + jump.increment;
}

static uint32_t rotate_left(uint32_t word, unsigned bits) {
    return word << (bits % 32) | word >> ((32 - bits) % 32);
}

uint32_t pcg_word(uint64_t state) {
    return rotate_left((uint32_t)((state >> 18 ^ state) >> 27), 32 - (unsigned)(state >> 59));
}

uint32_t xoshiro_next(xoshiro_state *state) {
    uint32_t *s = state->words;
    const uint32_t word = rotate_left(s[0] + s[3], 7) + s[0];
    const uint32_t s2 = s[2] ^ s[0], s3 = s[3] ^ s[1];
    *state = (xoshiro_state){{s[0] ^ s3, s[1] ^ s2, s2 ^ s[1] << 9, rotate_left(s3, 11)}};
    return word;
}

static void xor_into(xoshiro_state *sum, const xoshiro_state *term) {
    for (int i = 0; i < 4; i++)
        sum->words[i] ^= term->words[i];
}

/* A jump is linear in the state's bits, so tables of what it makes of each byte compute it in 16
 * lookups, where its polynomial takes 128 steps. */
typedef struct jump_table {
    xoshiro_state of_byte[16][256];
} jump_table;

static xoshiro_state apply_jump(const jump_table *jump, xoshiro_state state) {
    xoshiro_state sum = {{0}};
    for (int byte = 0; byte < 16; byte++)
        xor_into(&sum, &jump->of_byte[byte][state.words[byte / 4] >> (byte % 4 * 8) & 0xff]);
    return sum;
}

static void tabulate(const xoshiro_state of_bit[128], jump_table *jump) {
    for (int byte = 0; byte < 16; byte++) {
        xoshiro_state *row = jump->of_byte[byte];
        row[0] = (xoshiro_state){{0}};
        for (unsigned value = 1; value < 256; value++) {
            row[value] = row[value & (value - 1)];
            xor_into(&row[value], &of_bit[8 * byte + __builtin_ctz(value)]);
        }
    }
}

vkern_status xoshiro_seed_lanes(uint64_t seed, uint32_t stream, size_t count,
                                xoshiro_state *lanes) {
    jump_table *jump = malloc(sizeof *jump), *lane_jump = malloc(sizeof *lane_jump);
    if (!jump || !lane_jump) {
        free(jump);
        free(lane_jump);
        return FAIL_HOST_MEMORY();
    }
    const uint64_t low = splitmix64(&seed), high = splitmix64(&seed);
    xoshiro_state state = {
        {(uint32_t)low, (uint32_t)(low >> 32), (uint32_t)high, (uint32_t)(high >> 32)}};

    /* Squaring one step again and again gives the jump of every power of two. */
    xoshiro_state of_bit[128] = {0};
    for (int bit = 0; bit < 128; bit++) {
        of_bit[bit].words[bit / 32] = 1U << bit % 32;
        xoshiro_next(&of_bit[bit]);
    }
    for (int power = 0; power < 128; power++) {
        tabulate(of_bit, jump);
        if (power == 64)
            *lane_jump = *jump;
        if (power >= 96 && (stream >> (power - 96) & 1))
            state = apply_jump(jump, state);
        for (int bit = 0; bit < 128; bit++)
            of_bit[bit] = apply_jump(jump, of_bit[bit]);
    }
    for (size_t lane = 0; lane < count; lane++) {
        lanes[lane] = state;
        state = apply_jump(lane_jump, state);
    }
    free(jump);
    free(lane_jump);
    return VKERN_OK;
}

uint64_t retry_key(uint64_t seed, uint64_t stream) {
    seed ^= splitmix64(&stream);
    return splitmix64(&seed);
}
