/* Every family, lazies, users' kernels, recordings and timers. */
#include "scene.h"

#include "axpy_kernel.h"
#include "pick_kernel.h"

static void play_views(scene *s) {
    vkern_array *a = scene_reals(s, SHAPE(4, 6));
    NEW(any, vkern_array_view(a, 1, SHAPE(5), NULL, OUT));
    NEW(sliced, vkern_array_slice(a, 1, 0, 3, 2, OUT));
    NEW(turned, vkern_array_transpose(a, NULL, OUT));
    NEW(flat, vkern_array_reshape(a, SHAPE(24), OUT));
    STEP(STEP_NEW, NULL, vkern_array_broadcast(any, SHAPE(2, 5), OUT));
    CALL(vkern_shape_broadcast(SHAPE(2, 5), &(int){0}, (size_t[VKERN_MAX_DIMS]){0}));
    STEP(STEP_NEW, NULL, vkern_array_reinterpret(flat, VKERN_U32, OUT));
    float values[24] = {1, 2, 3};
    NEW(numbers, vkern_array_from_host(s->device, VKERN_C64, SHAPE(12), values, OUT));
    STEP(STEP_NEW, NULL, vkern_array_real(numbers, OUT));
    STEP(STEP_NEW, NULL, vkern_array_imag(numbers, OUT));
    INTO(a, vkern_array_write(sliced, values, sizeof(float[12])));
    CALL(vkern_array_read(turned, values, sizeof values));
    scene_note(s, values, sizeof values);
}

static vkern_status unmap(scene *s) {
    const vkern_status status = vkern_array_unmap(s->mapping);
    s->mapping = status == VKERN_ERROR_OUT_OF_MEMORY ? s->mapping : NULL;
    return status;
}

/* The array is too large for an upload inside a command buffer. */
static void play_mappings(scene *s) {
    vkern_array *a = scene_reals(s, SHAPE(5000)), *other = scene_reals(s, SHAPE(24));
    INTO(a, vkern_add(a, a, &a));
    CALL(vkern_array_poll(a, 100, &(bool){false}));
    CALL(vkern_array_map(a, VKERN_ACCESS_READ_WRITE, &s->mapping));
    ((float *)vkern_mapping_data(s->mapping))[4999] += 1;
    INTO(other, vkern_add(other, other, &other));
    CALL(unmap(s));
    OPERATION(vkern_add(a, a, OUT));
}

static void play_maps(scene *s) {
    vkern_array *a = scene_reals(s, SHAPE(4, 6)), *b = scene_reals(s, SHAPE(4, 6));
    OPERATION(vkern_add(a, b, OUT));
    INTO(a, vkern_map(VKERN_OP_ADD, OPERANDS(OF(a), OF(b)), &a));
    OPERATION(vkern_fuse("add(mul(a,b),s0)", OPERANDS(OF(a), OF(b), vkern_of_real(2)), OUT));
    OPERATION(vkern_copy(a, OUT));
    OPERATION(vkern_cast(a, VKERN_I32, OUT));
    OPERATION(vkern_arange(s->device, VKERN_I32, 9, vkern_of_integer(1), vkern_of_integer(2), OUT));
    NEW(blank, vkern_array_create(s->device, VKERN_F32, SHAPE(4, 6), OUT));
    CALL(vkern_fill(blank, 3));
    OPERATION(vkern_full(s->device, VKERN_F16, SHAPE(2, 3), vkern_of_real(2), OUT));
    INTO(b, vkern_assign(OF(blank), b));
}

/* More steps than one kernel takes, and a write that must wait for them. */
static void play_lazies(scene *s) {
    vkern_array *a = scene_reals(s, SHAPE(24)), *b = scene_reals(s, SHAPE(24));
    vkern_lazy **lazy = s->held.lazies;
    CALL(vkern_lazy_cast(OF(a), VKERN_F32, lazy));
    for (int i = 0; i < VKERN_FUSE_MAX_STEPS + 1; i++, lazy++)
        CALL(vkern_lazy_map(VKERN_OP_ADD, OPERANDS(vkern_of_lazy(*lazy), OF(b)), lazy + 1));
    for (vkern_lazy **each = s->held.lazies; each < lazy; each++) {
        vkern_lazy_release(*each);
        *each = NULL;
    }
    STEP(STEP_NEW, NULL, vkern_lazy_reduce(*lazy, VKERN_SUM, NULL, OUT));
    CALL(vkern_fill(b, 0));
    STEP(STEP_NEW, NULL, vkern_lazy_compute(*lazy, OUT));
    CALL(vkern_lazy_map(VKERN_OP_ADD, OPERANDS(OF(a), OF(a)), lazy + 1));
    CALL(vkern_device_flush(s->device));
    STEP(STEP_NEW, NULL, vkern_lazy_compute(lazy[1], OUT));
}

static void play_reductions(scene *s) {
    vkern_array *a = scene_reals(s, SHAPE(4, 6)), *many = scene_reals(s, SHAPE(70000));
    OPERATION(vkern_reduce(many, VKERN_SUM, NULL, OUT));
    OPERATION(vkern_fuse_reduce("mul(a,a)", OPERANDS(OF(a)), VKERN_SUM, NULL, OUT));
    OPERATION(vkern_cumsum(a, 1, OUT));
    OPERATION(vkern_cumprod(a, 1, OUT));
    OPERATION(vkern_sort(a, NULL, OUT));
    OPERATION(vkern_argsort(a, NULL, OUT));
    OPERATION(vkern_quantile(a, (double[]){0.25, 0.5}, 2, NULL, OUT));
    STEP(STEP_NEW, NULL, vkern_unique(a, true, OUT, NULL, NULL, NULL));
    const vkern_array *table = scene_reals(s, SHAPE(3));
    OPERATION(vkern_searchsorted(table, a, false, OUT));
}

static void play_products(scene *s) {
    vkern_array *a = scene_reals(s, SHAPE(6, 6)), *images = scene_reals(s, SHAPE(2, 2, 4, 4)),
                *filters = scene_reals(s, SHAPE(2, 2, 3, 3));
    OPERATION(vkern_matmul(a, a, NULL, OUT));
    OPERATION(vkern_tensordot(a, a, 1, (int[]){1}, (int[]){0}, OUT));
    INTO(a, vkern_matmul(a, a, NULL, &a));
    OPERATION(vkern_conv2d(images, filters, NULL, OUT));
    OPERATION(vkern_pool(images, VKERN_POOL_MAX, NULL, OUT));
    OPERATION(
        vkern_pad(a, (size_t[]){1, 0}, (size_t[]){2, 7}, VKERN_PAD_REFLECT, vkern_of_real(0), OUT));
    const vkern_array *volumes = scene_reals(s, SHAPE(1, 1, 2, 2, 2));
    OPERATION(vkern_conv_nd(volumes, volumes, NULL, OUT));
    vkern_conv_nd_options deeper = VKERN_CONV_ND_OPTIONS_INIT;
    deeper.stride[0] = deeper.stride[2] = 2;
    OPERATION(vkern_conv_transpose(volumes, volumes, &deeper, OUT));
    OPERATION(vkern_flatten(images, OUT));
    OPERATION(vkern_softmax(a, NULL, OUT));
    OPERATION(vkern_log_softmax(a, NULL, OUT));
    OPERATION(vkern_layer_norm(a, NULL, OUT));
}

static void play_indices(scene *s) {
    vkern_array *a = scene_reals(s, SHAPE(24)), *values = scene_reals(s, SHAPE(8)),
                *at = scene_indices(s, 24, SHAPE(8)), *bits = scene_indices(s, 2, SHAPE(24));
    OPERATION(vkern_concatenate(ARRAYS(a, values, a, values, a, values, a, values, a), 0, OUT));
    OPERATION(vkern_roll(a, (const ptrdiff_t[VKERN_MAX_DIMS]){1, -2}, OUT));
    OPERATION(vkern_gather(a, at, 0, OUT));
    OPERATION(vkern_gather_along(a, at, 0, OUT));
    INTO(a, vkern_scatter(values, at, 0, a));
    INTO(a, vkern_scatter_add(values, at, 0, a));
    OPERATION(vkern_ravel_indices((const vkern_array *[]){at, at}, (size_t[]){24, 24}, 2, OUT));
    OPERATION(vkern_one_hot(at, 24, VKERN_F32, OUT));
    NEW(mask, vkern_cast(bits, VKERN_BOOL, OUT));
    OPERATION(vkern_nonzero(mask, OUT));
    OPERATION(vkern_mask_read(a, mask, OUT));
    const vkern_array *chosen = *OUT;
    vkern_array *other = scene_reals(s, SHAPE(24));
    INTO(other, vkern_mask_write(chosen, mask, other));
}

static void play_draws(scene *s) {
    vkern_generator **generator = &s->held.generator;
    CALL(vkern_generator_create(s->device, NULL, generator));
    OPERATION(vkern_random_bits(*generator, VKERN_U32, SHAPE(9), OUT));
    OPERATION(vkern_random_uniform(*generator, VKERN_F32, SHAPE(9), OUT));
    OPERATION(vkern_random_normal(*generator, VKERN_F32, SHAPE(9), NULL, OUT));
    OPERATION(vkern_random_integers(*generator, VKERN_I32, SHAPE(9), 0, 7, OUT));
    UNREPEATABLE(OPERATION(vkern_random_permutation(*generator, VKERN_I32, 9, OUT)));
    const vkern_array *order = *OUT;
    UNREPEATABLE(OPERATION(vkern_random_shuffle(*generator, order, 0, OUT)));
    vkern_generator_release(*generator);
    *generator = NULL;

    vkern_generator_options options = VKERN_GENERATOR_OPTIONS_INIT;
    options.algorithm = VKERN_XOSHIRO128PP;
    options.lanes = 4;
    CALL(vkern_generator_create(s->device, &options, generator));
    OPERATION(vkern_random_bits(*generator, VKERN_U32, SHAPE(9), OUT));
    vkern_generator_state state = VKERN_GENERATOR_STATE_INIT;
    uint32_t lanes[16];
    CALL(vkern_generator_get_state(*generator, &state, lanes, COUNT_OF(lanes)));
    lanes[0] ^= 1;
    CALL(vkern_generator_set_state(*generator, &state, lanes, COUNT_OF(lanes)));
    OPERATION(vkern_random_bits(*generator, VKERN_U32, SHAPE(9), OUT));
}

/* Prime lengths go by Bluestein's or Rader's convolution, whose table the host transforms. */
static void play_transforms(scene *s) {
    vkern_array *a = scene_reals(s, SHAPE(16)), *awkward = scene_reals(s, SHAPE(83)),
                *prime = scene_reals(s, SHAPE(97));
    vkern_fft_options options = VKERN_FFT_OPTIONS_INIT;
    OPERATION(vkern_fft(awkward, &options, OUT));
    OPERATION(vkern_fft(prime, &options, OUT));
    options.kind = VKERN_FFT_REAL;
    CALL(vkern_fft_plan_create(a, &options, NULL, &s->held.plan));
    OPERATION(vkern_fft_plan_run(s->held.plan, a, OUT));
    const vkern_array *spectrum = *OUT;
    STEP(STEP_NEW, NULL, vkern_fft_real_view(spectrum, 0, 16, OUT));
    CALL(vkern_fft_plan_get_info(s->held.plan, &(vkern_fft_plan_info)VKERN_FFT_PLAN_INFO_INIT));
    CALL(vkern_fft_cache_set_limits(s->device, 1, 0));
    CALL(vkern_fft_cache_clear(s->device));
    CALL(vkern_fft_cache_get_info(s->device, &(vkern_fft_cache_info)VKERN_FFT_CACHE_INFO_INIT));
    OPERATION(vkern_fftshift(a, VKERN_ALL_AXES, NULL, OUT));
    OPERATION(vkern_ifftshift(a, VKERN_ALL_AXES, NULL, OUT));
    vkern_convolve_options circular = VKERN_CONVOLVE_OPTIONS_INIT;
    circular.mode = VKERN_CONVOLVE_CIRCULAR;
    OPERATION(vkern_fft_convolve(a, a, &circular, OUT));
}

/* The values between the calls have no handles, so the calls fuse. */
static vkern_status call_around(const vkern_array *x, const vkern_array *at, vkern_array **out) {
    vkern_array *values[8] = {0};
    vkern_fft_options back = VKERN_FFT_OPTIONS_INIT;
    back.inverse = true;
    vkern_status status = vkern_matmul(x, x, NULL, &values[0]);
    status = status ? status : vkern_map(VKERN_OP_MUL, OPERANDS(OF(values[0]), OF(x)), &values[1]);
    status = status ? status : vkern_gather(values[1], at, 0, &values[2]);
    status = status ? status : vkern_map(VKERN_OP_ABS, OPERANDS(OF(values[2])), &values[3]);
    status = status ? status : vkern_fft(values[3], NULL, &values[4]);
    status = status ? status : vkern_map(VKERN_OP_MUL, OPERANDS(OF(values[4]), OF(x)), &values[5]);
    status = status ? status : vkern_fft(values[5], &back, &values[6]);
    status = status ? status : vkern_map(VKERN_OP_ABS, OPERANDS(OF(values[6])), &values[7]);
    /* After a lack of memory the transforms do not join, and so round otherwise. */
    status = status ? status : vkern_map(VKERN_OP_FLOOR, OPERANDS(OF(values[7])), out);
    for (size_t i = 0; i < COUNT_OF(values); i++)
        vkern_array_release(values[i]);
    return status;
}

static void play_hooks(scene *s) {
    vkern_array *x = scene_reals(s, SHAPE(8, 8)), *at = scene_indices(s, 8, SHAPE(8));
    STEP(STEP_NEW, NULL, call_around(x, at, OUT));
}

static void play_kernels(scene *s) {
    const vkern_array *x = scene_reals(s, SHAPE(24)),
                      *inputs[] = {scene_reals(s, SHAPE(4, 6)), scene_indices(s, 4, SHAPE(3))};
    vkern_array *y = scene_reals(s, SHAPE(24)), **picked = scene_outputs(s, 2);
    INTO(y, vkern_kernel_run(s->device, &axpy_kernel, &x, 1, (double[]){2}, 1, &y, 1));
    CALL(vkern_kernel_run(s->device, &pick_kernel, inputs, 2, (double[]){5}, 1, picked, 2));
}

static void play_timers(scene *s) {
    vkern_array *a = scene_reals(s, SHAPE(4, 6));
    double seconds = 0;
    bool is_done = false;
    CALL(vkern_timer_create(s->device, &s->held.timer));
    CALL(vkern_timer_start(s->held.timer));
    /* Enough for the stream's batches to go round. */
    for (int i = 0; i < 10; i++) {
        CALL(vkern_add(a, a, &a));
        CALL(vkern_device_flush(s->device));
    }
    CALL(vkern_timer_stop(s->held.timer));
    CALL(vkern_timer_read(s->held.timer, &seconds));
    CALL(vkern_device_poll(s->device, 0, &is_done));
    CALL(vkern_device_wait_for(s->device, 60, &is_done));
    EXPECT(seconds > 0 && is_done);
    CALL(vkern_device_trim(s->device));
}

/* A replay that fails has run a part of its calls, and so cannot be repeated. */
static void play_recordings(scene *s) {
    vkern_array *a = scene_reals(s, SHAPE(4, 6)), *b = scene_reals(s, SHAPE(4, 6));
    const float values[24] = {1, 2, 3};
    CALL(vkern_generator_create(s->device, NULL, &s->held.generator));
    const vkern_array *signal = scene_reals(s, SHAPE(16));
    vkern_fft_options real = VKERN_FFT_OPTIONS_INIT;
    real.kind = VKERN_FFT_REAL;
    CALL(vkern_recording_begin(s->device, &s->held.recording));
    STEP(STEP_NEW, NULL, vkern_fft(signal, &real, OUT));
    CALL(vkern_array_write(b, values, sizeof values));
    NEW(drawn, vkern_random_uniform(s->held.generator, VKERN_F32, SHAPE(4, 6), OUT));
    NEW(sum, vkern_add(drawn, b, OUT));
    CALL(vkern_add(a, sum, &a));
    vkern_array_release(sum);
    *OUT = NULL;
    UNREPEATABLE(CALL(vkern_recording_end(s->held.recording)));
    scene_reals(s, SHAPE(4, 6)); /* It must not get the memory of the sum. */
    UNREPEATABLE(CALL(vkern_recording_replay(s->held.recording)));
}

const script array_scripts[] = {
    {.name = "views", .play = play_views},
    {.name = "mappings", .play = play_mappings},
    {.name = "maps", .play = play_maps},
    {.name = "lazies", .play = play_lazies},
    {.name = "reductions", .play = play_reductions},
    {.name = "products", .play = play_products},
    {.name = "indices", .play = play_indices},
    {.name = "draws", .play = play_draws},
    {.name = "transforms", .play = play_transforms},
    {.name = "hooks", .play = play_hooks},
    {.name = "kernels", .play = play_kernels},
    {.name = "timers", .play = play_timers},
    {.name = "recordings", .play = play_recordings},
    {0},
};
