/* vkern on a program's device. One that vkern has opened stands for that. */
#include "scene.h"

#include "gpu/internal.h"

enum { BUFFER_BYTES = 4096 };

static gpu *program;
static gpu_block *block;
static VkSemaphore timeline;

static void set_up(void) {
    EXPECT_OK(gpu_open(&(gpu_options){.wanted = getenv("VKERN_GPU"), .memory_limit = UINT64_MAX},
                       &program));
    EXPECT_OK(block_create(program, BUFFER_BYTES, BLOCK_DEVICE, &block));
    const VkSemaphoreTypeCreateInfo type = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                            .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    const VkSemaphoreCreateInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, .pNext = &type};
    EXPECT_OK(VK_CALL(program->vk, CreateSemaphore, program->device, &info, NULL, &timeline));
}

static void tear_down(bool is_whole) {
    (void)is_whole;
    program->vk.DestroySemaphore(program->device, timeline, NULL);
    block_destroy_all(program, block);
    gpu_close(program);
}

static void play(scene *s) {
    vk_features enabled;
    vk_features_request(program->info.features, &enabled);
    const vkern_vulkan_context context = {
        sizeof context,
        program->instance->handle,
        program->instance->devices[program->info.facts.index],
        program->device,
        &(VkDeviceCreateInfo){VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .pNext = &enabled.all},
        program->stream.queue,
        .queue_family = program->queue_family};
    CALL(vkern_vulkan_open(&context, NULL, &s->held.device));
    s->device = s->held.device;
    vkern_vulkan_place place = {sizeof place, block->buffer, BUFFER_BYTES, 0};
    const vkern_array *a = scene_reals(s, SHAPE(4, 6));
    NEW(wrapped, vkern_vulkan_wrap(s->device, &place, VKERN_F32, SHAPE(4, 6), OUT));
    CALL(vkern_add(a, a, &wrapped));
    CALL(vkern_vulkan_signal_semaphore(s->device, timeline, 1));
    CALL(vkern_vulkan_wait_semaphore(s->device, timeline, 1));
    CALL(vkern_vulkan_locate(a, &place));
}

const script embedding_scripts[] = {{"embedding", play, true, set_up, tear_down}, {0}};
