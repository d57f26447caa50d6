/* Tiles of the last two axes: see shaders/include/nest/tiles.glsl. */
#include "kernels/nest/variant.h"

#include <inttypes.h>

bool nest_lies_along(const nest *of, const nest_step *step, int axis) {
    const int32_t *strides = of->places[step->place].strides;
    const int last = of->base.ndim - 1;
    bool lies = step->kind == STEP_LOAD && of->reduction_count == 0 && axis >= 0 &&
                imaxabs(strides[axis]) == 1 && imaxabs(strides[last]) > 1 &&
                of->base.shape[last] >= NEST_SHORTEST_TILED;
    for (int i = 0; lies && i < of->computed_count; i++)
        lies = strides[VKERN_MAX_DIMS + i] == 0;
    /* What is staged comes too late for an index. */
    return lies && !nest_may_fault(of);
}

static bool can_be_packed(const nest *of, const nest_step *step) {
    const int axis = of->base.ndim - 2;
    return dtype_bytes(step->dtype) < 4 && of->base.shape[axis] % 4 == 0 &&
           nest_is_run(of, step, axis, 4);
}

staged_as nest_staged_as(const nest *of, const nest_step *step, const config *config) {
    if ((config && !config->of[NEST_TILE]) || !nest_lies_along(of, step, of->base.ndim - 2))
        return NOT_STAGED;
    const bool packs = !config || (config->of[NEST_VECTOR] == 4 && config->of[NEST_TILE] >= 4);
    return packs && can_be_packed(of, step) ? STAGED_PACKED : STAGED_IN_WORDS;
}

staging nest_staging(const nest *of, const config *config, const nest_step *end) {
    staging staged = {0};
    for (const nest_step *step = of->steps + 1; step <= of->steps + of->step_count && step != end;
         step++) {
        const staged_as way = nest_staged_as(of, step, config);
        staged.words += way == STAGED_IN_WORDS ? (int32_t)dtype_cells(step->dtype) : 0;
        staged.packed_bytes += way == STAGED_PACKED ? (int32_t)dtype_bytes(step->dtype) : 0;
    }
    const int32_t lines = config ? config->of[NEST_TILE] : 4;
    staged.column_words = staged.words * lines + staged.packed_bytes * lines / 4;
    return staged;
}

int64_t nest_tile_columns(const config *config) {
    const int32_t *own = config->of;
    return (int64_t)own[NEST_WORKGROUP] * own[NEST_UNROLL] * own[NEST_VECTOR] / own[NEST_TILE];
}

/* Between two uses of a line this long, the streams of the others push it out of the cache. */
static bool repeats_long_lines(const nest *of) {
    const int last = of->base.ndim - 1;
    bool found = false;
    for (const nest_step *step = of->steps + 1; last > 0 && step <= of->steps + of->step_count;
         step++)
        found |= step->kind == STEP_LOAD && !(step->axes >> (last - 1) & 1) &&
                 step->axes >> last & 1 && of->base.shape[last] * dtype_bytes(step->dtype) >= MIB;
    return found;
}

bool nest_wants_tiles(const nest *of) {
    return nest_staging(of, NULL, NULL).column_words > 0 || repeats_long_lines(of);
}

bool nest_allows_tiles(const nest *of, const config *config) {
    const int32_t vector = config->of[NEST_VECTOR];
    return of->base.ndim >= 2 && of->reduction_count == 0 && nest_tile_columns(config) >= vector &&
           of->base.shape[of->base.ndim - 1] % vector == 0;
}
