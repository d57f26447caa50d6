/* How many pipelines a device keeps, and which. */
#include "gpu/internal.h"
#include "graph/device.h"
#include "unit.h"

extern const gpu_shader shader_index_mask_pack;

static vkern_device *device;
static gpu_pipelines *kept;
static PFN_vkCreateComputePipelines create;
static int compiled;

static VkResult count_and_create(VkDevice handle, VkPipelineCache cache, uint32_t count,
                                 const VkComputePipelineCreateInfo *info,
                                 const VkAllocationCallbacks *memory, VkPipeline *made) {
    compiled++;
    return create(handle, cache, count, info, memory, made);
}

static void set_up(void) {
    EXPECT_OK(vkern_device_open(NULL, &device));
    kept = &device->gpu->pipelines;
    create = device->gpu->vk.CreateComputePipelines;
    device->gpu->vk.CreateComputePipelines = count_and_create;
    compiled = 0;
}

/* The shader has no second constant, so the driver makes these quickly. */
static void compile_range(uint32_t first, uint32_t end) {
    for (uint32_t number = first; number < end; number++) {
        gpu_job job = {0};
        const uint32_t constants[] = {32, number};
        job_dispatch(&job, &(gpu_dispatch){.shader = &shader_index_mask_pack,
                                           .groups = 1,
                                           .constants = constants,
                                           .constant_bytes = sizeof constants,
                                           .spans = &(gpu_span){0},
                                           .arguments = constants});
        EXPECT_OK(gpu_compile(device->gpu, &job));
        job_release(&job);
    }
}

static void the_least_recently_used_go(void) {
    set_up();
    for (uint32_t number = 1; number < 700; number++) {
        compile_range(number, number + 1);
        compile_range(0, 1);
    }
    EXPECT(compiled == 700 && kept->count == PIPELINES_FIRST_ROOM + 1);
    compile_range(700 - PIPELINES_FIRST_ROOM, 700);
    EXPECT(compiled == 700);
    EXPECT_OK(vkern_device_trim(device));
    EXPECT(kept->count == 0);
    vkern_device_close(device);
}

static void a_long_loop_stops_compiling(void) {
    set_up();
    kept->room = 8;
    for (int turn = 0; turn < 5; turn++)
        compile_range(0, 50);
    EXPECT(compiled == 50 + 41 && kept->count == 50);
    vkern_device_close(device);
}

static void those_of_a_forgotten_shader_are_not_found(void) {
    set_up();
    compile_range(0, 2);
    gpu_forget_shader(device->gpu, &shader_index_mask_pack);
    compile_range(0, 2);
    EXPECT(compiled == 4);
    vkern_device_close(device);
}

static void expect_first(const vkern_array *array, float expected) {
    float values[8];
    EXPECT_OK(vkern_array_read(array, values, sizeof values));
    EXPECT(values[0] == expected);
}

static void those_in_the_stream_stay(void) {
    set_up();
    kept->room = 0;
    vkern_array *array = NULL;
    EXPECT_OK(vkern_array_create(device, VKERN_F32, 1, (size_t[]){8}, &array));
    EXPECT_OK(vkern_fill(array, 3));
    compile_range(0, 2);
    EXPECT(kept->count == 3);
    expect_first(array, 3);
    compile_range(2, 3);
    EXPECT(kept->count == 1);
    vkern_array_release(array);
    vkern_device_close(device);
}

static void recordings_and_plans_keep_theirs(void) {
    set_up();
    vkern_array *array = NULL, *spectrum = NULL;
    vkern_recording *recording = NULL;
    vkern_fft_plan *plan = NULL;
    EXPECT_OK(vkern_array_create(device, VKERN_F32, 1, (size_t[]){8}, &array));
    EXPECT_OK(vkern_fill(array, 3));
    EXPECT_OK(vkern_fft_plan_create(array, NULL, NULL, &plan));
    EXPECT_OK(vkern_recording_begin(device, &recording));
    for (int i = 0; i < 2; i++)
        EXPECT_OK(vkern_add(array, array, &array));
    EXPECT_OK(vkern_recording_end(recording));
    EXPECT_OK(vkern_device_trim(device));
    const int before = compiled;
    EXPECT_OK(vkern_recording_replay(recording));
    EXPECT_OK(vkern_fft_plan_run(plan, array, &spectrum));
    expect_first(array, 48);
    EXPECT(compiled == before);

    vkern_recording_release(recording);
    vkern_fft_plan_release(plan);
    EXPECT_OK(vkern_device_trim(device));
    EXPECT(kept->count == 0);
    vkern_array_release(array);
    vkern_array_release(spectrum);
    vkern_device_close(device);
}

UNIT_MAIN(CASE(the_least_recently_used_go), CASE(a_long_loop_stops_compiling),
          CASE(those_of_a_forgotten_shader_are_not_found), CASE(those_in_the_stream_stay),
          CASE(recordings_and_plans_keep_theirs))
