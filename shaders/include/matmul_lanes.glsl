// The sums of a product whose tiles are in registers.
//
// A tile is an invocation's, and tiles are numbered through all batches, so a workgroup may hold
// many small matrices. Several invocations may share a tile and take turns along k, which fills the
// GPU on matrix-vector and skinny products. Only then is shared memory used, for their total.
//
//   LANES_K           invocations that share a tile
//   ADJACENT_LANES    they are neighbours, which suits a large operand that runs along k
#include "shuffles.glsl"
#include "matmul.glsl"

layout(constant_id = 20) const uint LANES_K = 1;
layout(constant_id = 21) const bool ADJACENT_LANES = false;

const uint QUADS_N = (TILE_N + 3) / 4;
const uint SUM_QUADS = TILE_M * QUADS_N, LANE_SPACING = ADJACENT_LANES ? 1 : WORKGROUP / LANES_K;

real4 sums[SUM_QUADS];
