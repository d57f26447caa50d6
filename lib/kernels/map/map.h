/* The map family: elementwise expressions. Its operands are the inputs and then the output, and
 * its scalars are elements' bits. */
#ifndef KERNELS_MAP_MAP_H
#define KERNELS_MAP_MAP_H

#include "kernels/map/chain.h"

typedef fused_problem map_problem;

extern const family map_family;

/* Takes the operands' layouts, all of one shape, in the order of the output's memory and with
 * contiguous axes merged. */
void map_set_layouts(map_problem *map, layout *layouts);

/* Casts and broadcasts. A failure goes to the job. */
void map_copy(encoder *encoder, const view *from, const view *to);

vkern_status map_fill(encoder *encoder, const view *result, double value);

/* copies.c */

/* Replaces an input by a row-major copy in scratch memory. */
vkern_status encoder_pack(encoder *encoder, view *input);

/* Leaves an input row-major and in this type, by a copy if it is not. One of no type stays so. */
vkern_status encoder_pack_as(encoder *encoder, vkern_dtype dtype, view *input);

/* Replaces an input by a row-major copy whose last axis is filled up with zeros to this length. */
vkern_status encoder_pack_padded(encoder *encoder, int64_t length, view *input);

/* Replaces the result by row-major scratch memory, which encoder_finish copies to where it belongs.
 * With `keep_content`, the scratch memory starts as a copy of the result. */
vkern_status encoder_redirect(encoder *encoder, view *result, bool keep_content);

/* Ends the job, and gives its status. */
vkern_status encoder_finish(encoder *encoder);

/* trials.c */
void map_spread(const gpu_info *gpu, problem_list *list);
void map_ragged(const problem *problem, problem_list *list);
problem_cost map_cost(const problem *problem);
void map_describe(const problem *problem, example *example);
double map_reference(const problem *problem, const example *example, int64_t index);

#endif
