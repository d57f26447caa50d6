// Convolution in which each channel has one filter of its own. x and y lie alike.
//
// An invocation computes a patch of y with its window in registers, and loads each element of x under that
// patch once. With their channels last it has a channel or a quad of them, and its neighbours have the next.
// Otherwise it has one, its neighbours have the next patches, and a quad is four pixels of a row.
//
//   THREAD_M, THREAD_N  the height and the width of a patch
//   WIDE_X              x lies in whole quads. In rows, the patches then start SKEW pixels into one.
//
// Builds: 16 32 64
// Folded
#version 450
#include "conv.glsl"

layout(constant_id = 4) const uint THREAD_M = 1;
layout(constant_id = 5) const uint THREAD_N = 1;
layout(constant_id = 6) const uint SKEW = 0;
layout(constant_id = 7) const uint WINDOW_HEIGHT = 1;
layout(constant_id = 8) const uint WINDOW_WIDTH = 1;
layout(constant_id = 9) const bool WIDE_W = false;
layout(constant_id = 17) const bool WIDE_X = false;

const uint OWN_CHANNELS = Y_IS_LAST ? (WIDE_Y ? 4 : 1) : 1, TAPS = WINDOW_HEIGHT * WINDOW_WIDTH;
const uint ROWS = (THREAD_M - 1) * STRIDE_H + (WINDOW_HEIGHT - 1) * DILATION_H + 1;
const uint COLUMNS = (THREAD_N - 1) * STRIDE_W + (WINDOW_WIDTH - 1) * DILATION_W + 1;
const uint STORE_WIDTH = WIDE_Y ? 4 : 1, STORES = THREAD_M * THREAD_N * OWN_CHANNELS / STORE_WIDTH;

// Both by pixels, and then by channels.
real sums[THREAD_M * THREAD_N * OWN_CHANNELS], line[COLUMNS * OWN_CHANNELS];
real weights[OWN_CHANNELS * TAPS];

struct Patch {
    uint image, channel;
    uvec2 first;  // in y
};

Patch locate(uint index) {
    const uint channels = push.filter_groups / OWN_CHANNELS;
    const uint down = ceil_div(push.out_size.x, THREAD_M), across = ceil_div(push.out_size.y, THREAD_N);
    const uint place = Y_IS_LAST ? index / channels : index, strip = place / across, plane = strip / down;
    return Patch(Y_IS_LAST ? plane : plane / channels, (Y_IS_LAST ? index : plane) % channels * OWN_CHANNELS,
                 uvec2((strip - plane * down) * THREAD_M, (place - strip * across) * THREAD_N));
}

void load_weights(Patch own) {
    [[unroll]] for (uint i = 0; i < OWN_CHANNELS * TAPS; i += WIDE_W ? 4 : 1) {
        const real4 quad = load_reals(push.w, int(own.channel * TAPS + i), TYPE, WIDE_W, WIDE_W ? 4 : 1);
        [[unroll]] for (uint j = 0; j < (WIDE_W ? 4 : 1); j++) weights[i + j] = quad[j];
    }
}

void load_line(Patch own, uvec2 start) {
    const uint width = WIDE_X ? 4 : 1, first = x_element(own.image, own.channel, start);
    const bool has_row = start.x < push.size.x;
    [[unroll]] for (uint i = 0; i < SKEW + COLUMNS * OWN_CHANNELS; i += width) {
        const uint column = (i - SKEW) / OWN_CHANNELS;
        const uint element = first + x_element(0, i % OWN_CHANNELS, uvec2(0, column));
        const real4 quad = load_reals(push.x, int(element), TYPE, WIDE_X, has_row && start.y + column < push.size.y ? 1 : 0);
        [[unroll]] for (uint j = 0; j < width; j++)
            if (i + j - SKEW < COLUMNS * OWN_CHANNELS) line[i + j - SKEW] = quad[j];
    }
}

void multiply_line(uint row, uint window_row) {
    [[unroll]] for (uint tap = 0; tap < WINDOW_WIDTH; tap++)
        [[unroll]] for (uint i = 0; i < THREAD_N * OWN_CHANNELS; i++) {
            const uint channel = i % OWN_CHANNELS, column = i / OWN_CHANNELS * STRIDE_W + tap * DILATION_W;
            const uint at = row * THREAD_N * OWN_CHANNELS + i;
            sums[at] = fma(line[column * OWN_CHANNELS + channel], weights[channel * TAPS + window_row * WINDOW_WIDTH + tap], sums[at]);
        }
}

real4 quad_of(uint store) {
    real4 quad = real4(0);
    [[unroll]] for (uint j = 0; j < STORE_WIDTH; j++) quad[j] = sums[store * STORE_WIDTH + j];
    return quad;
}

void store_own(Patch own, uint slot, uint store, real4 quad) {
    const uint pixel = store * STORE_WIDTH / OWN_CHANNELS;
    const uvec2 at = own.first + uvec2(pixel / THREAD_N, pixel % THREAD_N);
    const uint element = y_element(own.image, own.channel, at.x * push.out_size.y + at.y);
    store_sums(epilogue(), slot, Sums(store < STORES && all(lessThan(at, push.out_size)), int(element), own.channel, own.channel, quad));
}

void store_patch(Patch own) {
    const uint slots = HAS_OUTPUT_HOOK ? OUTPUT_SLOTS : 1;
    if (!HAS_OUTPUT_HOOK || HOOK_IS_SHORT) {
        [[unroll]] for (uint first = 0; first < STORES; first += slots) {
            [[unroll]] for (uint i = 0; i < slots; i++) store_own(own, i, first + i, quad_of((first + i) % STORES));
            store_waiting(epilogue());
        }
    } else {
        [[dont_unroll]] for (uint first = 0; first < STORES; first += slots) {
            [[unroll]] for (uint i = 0; i < slots; i++) {
                real4 quad = quad_of(i % STORES);
                [[unroll]] for (uint each = slots + i; each < STORES; each += slots) quad = each == first + i ? quad_of(each) : quad;
                store_own(own, i, first + i, quad);
            }
            store_waiting(epilogue());
        }
    }
}

void main() {
    const Patch own = locate(group_index() * WORKGROUP + gl_LocalInvocationID.x);
    if (own.image < push.images) {
        load_weights(own);
        [[unroll]] for (uint i = 0; i < THREAD_M * THREAD_N * OWN_CHANNELS; i++) sums[i] = 0;
        [[unroll]] for (uint row = 0; row < ROWS; row++) {
            load_line(own, own.first * STRIDE - push.padding + uvec2(row, 0));
            [[unroll]] for (uint tap = 0; tap < WINDOW_HEIGHT; tap++) {
                const uint moved = row - tap * DILATION_H;
                if (moved < THREAD_M * STRIDE_H && moved % STRIDE_H == 0) multiply_line(moved / STRIDE_H, tap);
            }
        }
        store_patch(own);
    }
}
