// What a product by tiles keeps in shared memory and in registers. tile_product.glsl uses it.
//
// Slices of a and b pass through shared memory as reals, both stored with k as the slow axis.
// An invocation keeps THREAD_M x THREAD_N sums in registers, as 4 x 4 blocks that are spread so
// that 32 neighbouring invocations read shared memory without conflicts. While one slice is
// multiplied, the next is on its way from global memory, and the next k from shared memory.
//
//   THREAD_M, THREAD_N  rows and columns for each invocation: multiples of 4, as TILE_K is
//   LANES_N             of 32 neighbouring invocations, how many lie side by side
//   STAGES              slices held in shared memory: with 2, a slice costs one barrier and not two
layout(constant_id = 20) const uint THREAD_M = 4;
layout(constant_id = 21) const uint THREAD_N = 4;
layout(constant_id = 22) const uint LANES_N = 4;
layout(constant_id = 23) const uint STAGES = 1;

const uint LANES_M = 32 / LANES_N;
const uint BLOCKS_M = THREAD_M / 4, BLOCKS_N = THREAD_N / 4;

// Shared memory counts in quads. One more on each row spreads the scattered stores of an operand
// that runs along k over the banks.
const uint A_PITCH = TILE_M / 4 + (A_RUNS_ALONG_K ? 1 : 0);
const uint B_PITCH = TILE_N / 4 + (B_RUNS_ALONG_K ? 1 : 0);
const uint B_START = TILE_K * A_PITCH;
const uint STAGE_QUADS = B_START + TILE_K * B_PITCH;
shared real4 slices[STAGES * STAGE_QUADS];

const uint A_LOADS = (TILE_M * TILE_K / 4 + WORKGROUP - 1) / WORKGROUP;
const uint B_LOADS = (TILE_N * TILE_K / 4 + WORKGROUP - 1) / WORKGROUP;

raw4 a_fetched[A_LOADS], b_fetched[B_LOADS];
real4 a_fragments[2 * BLOCKS_M], b_fragments[2 * BLOCKS_N];  // for even and odd k
real4 sums[THREAD_M * BLOCKS_N];
