// The tiled product has three parts. A shader brings the loader, which fetches slices of a and b and
// puts them into shared memory. main_loop.glsl multiplies them, and epilogue.glsl finishes the sums.
// This file declares what the first two keep in shared memory and in registers.
//
// A slice has k as its slow axis. An invocation keeps THREAD_M x THREAD_N sums in registers, as 4 x 4
// blocks that are spread so that 32 neighbouring invocations read shared memory without conflicts.
// While one slice is multiplied, the next is on its way from global memory.
//
//   THREAD_M, THREAD_N  rows and columns for each invocation: multiples of 4
//   LANES_N             of 32 neighbouring invocations, how many lie side by side
//   STAGES              slices held in shared memory: with 2, a slice costs one barrier and not two
//   ROLLED              k is a loop, in which no compiler can load far ahead and run out of registers
//   PAIRS               a word of a slice holds two f16 numbers, of an even k and the next, or four
//                       8-bit integers
layout(constant_id = 20) const uint THREAD_M = 4;
layout(constant_id = 21) const uint THREAD_N = 4;
layout(constant_id = 22) const uint LANES_N = 4;
layout(constant_id = 23) const uint STAGES = 1;
layout(constant_id = 24) const bool ROLLED = false;
layout(constant_id = 25) const bool PAIRS = false;

const uint LANES_M = 32 / LANES_N;
const uint BLOCKS_M = THREAD_M / 4, BLOCKS_N = THREAD_N / 4;
#ifdef INTEGERS
const uint K_IN_ROW = PAIRS ? 4 : 1;
#else
const uint K_IN_ROW = PAIRS ? 2 : 1;
#endif
const uint SLICE_ROWS = TILE_K / K_IN_ROW;  // a multiple of 4

// Shared memory counts in quads. One more on each row spreads the scattered stores of an operand
// that runs along k over the banks.
const uint A_PITCH = TILE_M / 4 + (A_RUNS_ALONG_K ? 1 : 0);
const uint B_PITCH = TILE_N / 4 + (B_RUNS_ALONG_K ? 1 : 0);
const uint B_START = SLICE_ROWS * A_PITCH;
const uint STAGE_QUADS = B_START + SLICE_ROWS * B_PITCH;
shared raw4 slices[STAGES * STAGE_QUADS];

const uint A_LOADS = (TILE_M * SLICE_ROWS / 4 + WORKGROUP - 1) / WORKGROUP;
const uint B_LOADS = (TILE_N * SLICE_ROWS / 4 + WORKGROUP - 1) / WORKGROUP;

raw4 a_fetched[A_LOADS], b_fetched[B_LOADS];
raw4 a_fragments[2 * BLOCKS_M], b_fragments[2 * BLOCKS_N];  // for even and odd rows
real4 sums[THREAD_M * BLOCKS_N];
