#include "ops/lazy/lazy.h"

#include "base/numbers.h"
#include <stdlib.h>

/* Pending lazies keep their inputs alive, and every write looks through them. */
enum { MAX_PENDING = 64 };

/* Some lazies add no step, such as a cast to the same type, and a walk must end even so. */
enum { MAX_FUSED = 2 * MAP_MAX_STEPS };

static vkern_lazy *uncomputed(const vkern_operand *operand) {
    return operand->kind == VKERN_OPERAND_LAZY && !operand->lazy->array ? operand->lazy : NULL;
}

static void join_pending(vkern_lazy *lazy) {
    device_lazies *all = &lazy->device->lazies;
    lazy->older = all->newest;
    *(all->newest ? &all->newest->newer : &all->oldest) = lazy;
    all->newest = lazy;
    all->pending_count++;
}

static void leave_pending(vkern_lazy *lazy) {
    device_lazies *all = &lazy->device->lazies;
    *(lazy->older ? &lazy->older->newer : &all->oldest) = lazy->newer;
    *(lazy->newer ? &lazy->newer->older : &all->newest) = lazy->older;
    all->pending_count--;
}

static void free_if_unused(vkern_lazy *lazy);

static void drop_operands(vkern_lazy *lazy) {
    for (size_t i = 0; i < lazy->recipe.count; i++) {
        const vkern_operand *operand = &lazy->operands[i];
        if (operand->kind == VKERN_OPERAND_ARRAY)
            vkern_array_release((vkern_array *)operand->array);
        if (operand->kind == VKERN_OPERAND_LAZY) {
            operand->lazy->parents--;
            free_if_unused(operand->lazy);
        }
    }
    lazy->recipe.count = 0;
}

static void free_if_unused(vkern_lazy *lazy) {
    if (lazy->is_held || lazy->parents > 0)
        return;
    drop_operands(lazy);
    vkern_array_release(lazy->array);
    free(lazy);
}

/* One walk that turns a recipe, and all that is not computed under it, into a chain. */
typedef struct fusion {
    chain chain;
    term result;
    uint64_t visit;
    bool stores_reused, root_was_fused;
    vkern_lazy *reused; /* one that should be computed first */
    int count;
    vkern_lazy *fused[MAX_FUSED];
} fusion;

static term fuse_recipe(fusion *walk, const recipe *recipe);

static term fuse_lazy(fusion *walk, vkern_lazy *lazy) {
    builder *builder = &walk->chain.builder;
    if (lazy->array)
        return chain_input(&walk->chain, &lazy->array->view);
    if (builder->status != VKERN_OK)
        return builder_fail(builder, builder->status);
    if (lazy->visit == walk->visit)
        return lazy->visited_term;
    /* What is wanted a second time gets stored. Otherwise a loop that looks at its state each round
     * would redo all earlier rounds, in ever new pipelines. */
    if (walk->stores_reused && lazy->was_fused && (lazy->is_held || !walk->root_was_fused))
        walk->reused = lazy;
    if (walk->reused || walk->count == MAX_FUSED)
        return builder_fail(builder, VKERN_ERROR_LIMIT);
    walk->fused[walk->count++] = lazy;
    lazy->visit = walk->visit;
    lazy->visited_term = fuse_recipe(walk, &lazy->recipe);
    return lazy->visited_term;
}

static term fuse_recipe(fusion *walk, const recipe *recipe) {
    term operands[RECIPE_MAX_OPERANDS];
    for (size_t i = 0; i < recipe->count; i++) {
        const vkern_operand *operand = &recipe->operands[i];
        operands[i] = operand->kind == VKERN_OPERAND_LAZY ? fuse_lazy(walk, operand->lazy)
                                                          : chain_operand(&walk->chain, operand);
    }
    return recipe_apply(recipe, &walk->chain, operands);
}

static int count_uncomputed(vkern_lazy *lazy, uint64_t visit) {
    if (!lazy || lazy->visit == visit)
        return 0;
    lazy->visit = visit;
    int count = 1;
    for (size_t i = 0; i < lazy->recipe.count; i++)
        count += count_uncomputed(uncomputed(&lazy->operands[i]), visit);
    return count;
}

static vkern_lazy *longest_operand(vkern_device *device, const recipe *recipe) {
    vkern_lazy *longest = NULL;
    int most = 0;
    for (size_t i = 0; i < recipe->count; i++) {
        vkern_lazy *operand = uncomputed(&recipe->operands[i]);
        const int count = count_uncomputed(operand, ++device->lazies.visits);
        longest = count > most ? operand : longest;
        most = MAX(most, count);
    }
    return longest;
}

static vkern_status compute(vkern_lazy *lazy);

/* Computes parts until the rest fits one kernel. */
static vkern_status fuse(vkern_device *device, const recipe *recipe, fusion *walk) {
    for (;;) {
        chain_begin(&walk->chain);
        walk->visit = ++device->lazies.visits;
        walk->reused = NULL;
        walk->count = 0;
        walk->result = fuse_recipe(walk, recipe);
        const vkern_status status = walk->chain.builder.status;
        if (status != VKERN_ERROR_LIMIT)
            return status;
        vkern_lazy *part = walk->reused ? walk->reused : longest_operand(device, recipe);
        if (!part)
            return status;
        TRY(compute(part));
    }
}

static vkern_status run_fused(encoder *encoder, const char *function, const recipe *recipe,
                              bool was_fused, recipe_use *use, const void *context,
                              vkern_array **out) {
    fusion walk;
    walk.stores_reused = true;
    walk.root_was_fused = was_fused;
    encoder->has_settled_lazies = true;
    vkern_status status = fuse(encoder->device, recipe, &walk);
    if (status == VKERN_OK)
        status = use(encoder, &walk.chain, walk.result, context, out);
    TRY(call_end(encoder, function, status));
    for (int i = 0; i < walk.count; i++)
        walk.fused[i]->was_fused = true;
    return VKERN_OK;
}

static vkern_status compute(vkern_lazy *lazy) {
    if (lazy->array)
        return VKERN_OK;
    encoder call;
    call_begin(&call, lazy->device);
    const uint64_t own_capture = gpu_capture_swap(lazy->capture);
    const vkern_status status = run_fused(&call, "computing an earlier result", &lazy->recipe,
                                          lazy->was_fused, recipe_store, NULL, &lazy->array);
    gpu_capture_swap(own_capture);
    TRY(status);
    if (lazy->is_held)
        leave_pending(lazy);
    drop_operands(lazy);
    return VKERN_OK;
}

static bool overlaps(const vkern_array *array, const gpu_span *span) {
    return array->view.span.begin < span->end && span->begin < array->view.span.end;
}

static bool reads(vkern_lazy *lazy, const gpu_span *span, uint64_t visit) {
    if (lazy->array)
        return overlaps(lazy->array, span);
    if (lazy->visit == visit)
        return lazy->visited_reads;
    bool found = false;
    for (size_t i = 0; i < lazy->recipe.count && !found; i++) {
        const vkern_operand *operand = &lazy->operands[i];
        found = (operand->kind == VKERN_OPERAND_ARRAY && overlaps(operand->array, span)) ||
                (operand->kind == VKERN_OPERAND_LAZY && reads(operand->lazy, span, visit));
    }
    lazy->visit = visit;
    lazy->visited_reads = found;
    return found;
}

/* The oldest go first, so that later ones find their operands stored, and only those can leave the
 * list while one is computed. */
static vkern_status settle(vkern_device *device, const gpu_span *written) {
    device_lazies *all = &device->lazies;
    uint64_t visit = ++all->visits;
    for (vkern_lazy *lazy = all->oldest, *next = NULL; lazy; lazy = next) {
        next = lazy->newer;
        if (written && !reads(lazy, written, visit))
            continue;
        TRY(compute(lazy));
        visit = ++all->visits;
    }
    return VKERN_OK;
}

vkern_status lazies_settle(vkern_device *device, const gpu_span *written) {
    if (device->lazies.pending_count == 0)
        return VKERN_OK;
    os_lock(&device->lazies.lock);
    const vkern_status status = settle(device, written);
    os_unlock(&device->lazies.lock);
    return status;
}

/* For a lazy that the caller does not need. */
static void try_to_compute(vkern_lazy *lazy) {
    if (!lazy->has_failed && compute(lazy) != VKERN_OK)
        lazy->has_failed = true;
}

vkern_status lazies_flush(vkern_device *device, bool reports_own) {
    if (device->lazies.pending_count == 0)
        return VKERN_OK;
    vkern_status status = VKERN_OK;
    os_lock(&device->lazies.lock);
    for (vkern_lazy *lazy = device->lazies.oldest, *next; lazy && status == VKERN_OK; lazy = next) {
        next = lazy->newer;
        if (reports_own && lazy->thread == gpu_thread_number())
            status = compute(lazy);
        else
            try_to_compute(lazy);
    }
    os_unlock(&device->lazies.lock);
    return status;
}

vkern_status lazies_run(encoder *encoder, const char *function, const recipe *recipe,
                        recipe_use *use, const void *context, vkern_array **out) {
    vkern_device *device = encoder->device;
    os_lock(&device->lazies.lock);
    vkern_status status = error_in(function, *out ? settle(device, &(*out)->view.span) : VKERN_OK);
    if (status == VKERN_OK)
        status = run_fused(encoder, function, recipe, false, use, context, out);
    os_unlock(&device->lazies.lock);
    return status;
}

static vkern_status take_operands(vkern_lazy *lazy, const recipe *recipe) {
    lazy->recipe =
        (struct recipe){.op = recipe->op, .cast = recipe->cast, .operands = lazy->operands};
    for (size_t i = 0; i < recipe->count; i++, lazy->recipe.count++) {
        vkern_operand *own = &lazy->operands[i];
        *own = recipe->operands[i];
        vkern_array *shared = NULL;
        if (own->kind == VKERN_OPERAND_ARRAY)
            TRY(array_share(own->array->storage, &own->array->view, &shared));
        if (own->kind == VKERN_OPERAND_LAZY)
            own->lazy->parents++;
        own->array = shared;
    }
    return VKERN_OK;
}

static vkern_lazy *allocate(vkern_device *device, vkern_dtype dtype, const layout *shape) {
    vkern_lazy *lazy = malloc(sizeof *lazy);
    if (!lazy)
        return NULL;
    *lazy = (vkern_lazy){.device = device,
                         .dtype = dtype,
                         .layout = *shape,
                         .capture = gpu_thread_capture,
                         .thread = gpu_thread_number()};
    for (int axis = 0; axis < shape->ndim; axis++)
        lazy->shape[axis] = (size_t)shape->shape[axis];
    return lazy;
}

vkern_status lazy_of_array(vkern_array *array, vkern_lazy **created) {
    vkern_lazy *lazy = allocate(array->storage->device, array->view.dtype, &array->view.layout);
    if (!lazy) {
        vkern_array_release(array);
        return FAIL_HOST_MEMORY();
    }
    lazy->array = array;
    lazy->is_held = true;
    device_retain(lazy->device);
    *created = lazy;
    return VKERN_OK;
}

/* Building the chain once finds the result's type and shape, and all that a call would refuse. */
static vkern_status create(vkern_device *device, const recipe *recipe, vkern_lazy **created) {
    if (device->lazies.pending_count >= MAX_PENDING) {
        vkern_lazy *oldest = device->lazies.oldest;
        while (oldest->has_failed && oldest->newer)
            oldest = oldest->newer;
        try_to_compute(oldest);
    }
    fusion walk;
    walk.stores_reused = false;
    TRY(fuse(device, recipe, &walk));
    const layout *shape = &walk.chain.shape;
    TRY(shape_check_size(walk.result.dtype, shape->ndim, shape->shape));
    if (expression_needs_f64(&walk.chain.builder.draft))
        TRY(gpu_check_features(&device->for_kernels, GPU_FLOAT_64));

    vkern_lazy *lazy = allocate(device, walk.result.dtype, shape);
    if (!lazy)
        return FAIL_HOST_MEMORY();
    const vkern_status status = take_operands(lazy, recipe);
    if (status != VKERN_OK) {
        free_if_unused(lazy);
        return status;
    }
    lazy->is_held = true;
    join_pending(lazy);
    device_retain(device);
    *created = lazy;
    return VKERN_OK;
}

vkern_status lazy_create(vkern_device *device, const recipe *recipe, vkern_lazy **created) {
    os_lock(&device->lazies.lock);
    const vkern_status status = create(device, recipe, created);
    os_unlock(&device->lazies.lock);
    return status;
}

vkern_status lazy_share_array(vkern_lazy *lazy, vkern_array **array) {
    os_lock(&lazy->device->lazies.lock);
    const vkern_status status = compute(lazy);
    os_unlock(&lazy->device->lazies.lock);
    TRY(status);
    return array ? array_share(lazy->array->storage, &lazy->array->view, array) : VKERN_OK;
}

const vkern_array *lazy_peek(vkern_lazy *lazy) {
    os_lock(&lazy->device->lazies.lock);
    const vkern_array *array = lazy->array;
    os_unlock(&lazy->device->lazies.lock);
    return array;
}

void lazy_let_go(vkern_lazy *lazy) {
    vkern_device *device = lazy->device;
    os_lock(&device->lazies.lock);
    if (!lazy->array)
        leave_pending(lazy);
    lazy->is_held = false;
    free_if_unused(lazy);
    os_unlock(&device->lazies.lock);
    device_release(device);
}
