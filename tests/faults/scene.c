#include "scene.h"

#include "base/table.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void scene_give_up(const char *file, int line, const char *expected) {
    fprintf(stderr, "%s:%d: expected %s\nlast error: %s\n", file, line, expected,
            vkern_last_error());
    fault_explain();
    _exit(1);
}

/* Ends a pause in which the scene itself has used the device, and may have found it dead. */
static void resume_after(scene *s, vkern_status status) {
    fault_resume();
    if (status == VKERN_OK)
        return;
    EXPECT(status == VKERN_ERROR_DEVICE && fault_has_struck());
    longjmp(s->exit, 1);
}

static size_t bytes_of(const vkern_array *array) {
    return vkern_array_count(array) * vkern_dtype_size(vkern_array_dtype(array));
}

static uint64_t digest_of(scene *s, const vkern_array *array) {
    fault_pause();
    void *data = malloc(bytes_of(array));
    EXPECT(data);
    const vkern_status status = vkern_array_read(array, data, bytes_of(array));
    const uint64_t digest = status == VKERN_OK ? hash_bytes(0, data, bytes_of(array)) : 0;
    free(data);
    resume_after(s, status);
    return digest;
}

static void poison(scene *s, vkern_array *array) {
    fault_pause();
    void *data = malloc(bytes_of(array));
    EXPECT(data);
    const vkern_status status =
        vkern_array_write(array, memset(data, 1, bytes_of(array)), bytes_of(array));
    free(data);
    resume_after(s, status);
}

void scene_note(scene *s, const void *data, size_t bytes) {
    s->digest = hash_bytes(s->digest, data, bytes);
}

static void note_array(scene *s, const vkern_array *array) {
    scene_note(s, &(uint64_t){digest_of(s, array)}, sizeof(uint64_t));
}

void scene_note_weights(scene *s, const vkern_weights *weights) {
    for (size_t i = 0; i < vkern_weights_count(weights); i++)
        note_array(s, vkern_weights_array(weights, i));
}

vkern_array **scene_outputs(scene *s, size_t count) {
    s->array_count += count;
    EXPECT(s->array_count <= COUNT_OF(s->held.arrays));
    return &s->held.arrays[s->array_count - count];
}

static vkern_array *make_input(scene *s, int bound, int ndim, const size_t *shape) {
    size_t count = 1;
    for (int i = 0; i < ndim; i++)
        count *= shape[i];
    fault_pause();
    uint32_t *words = calloc(count, sizeof *words);
    EXPECT(words);
    uint64_t seed = s->array_count;
    for (size_t i = 0; i < count; i++)
        words[i] = bound ? (uint32_t)(splitmix64(&seed) % (uint64_t)bound)
                         : float_bits((float)(splitmix64(&seed) % 256) / 64 - 2);
    vkern_array **made = scene_outputs(s, 1);
    const vkern_status status =
        vkern_array_from_host(s->device, bound ? VKERN_I32 : VKERN_F32, ndim, shape, words, made);
    free(words);
    resume_after(s, status);
    return *made;
}

vkern_array *scene_reals(scene *s, int ndim, const size_t *shape) {
    return make_input(s, 0, ndim, shape);
}

vkern_array *scene_indices(scene *s, int bound, int ndim, const size_t *shape) {
    return make_input(s, bound, ndim, shape);
}

void step_begin(scene *s, step_kind kind, const vkern_array *target) {
    if (kind == STEP_NEW || kind == STEP_TWICE)
        s->out = scene_outputs(s, 1);
    s->kind = kind;
    s->has_failed = false;
    s->held_before = s->held;
    s->target = target;
    s->target_before = target ? digest_of(s, target) : 0;
    error_set("%s", "");
}

vkern_status scene_usual_failure(void) {
    const fault_kind kind = fault_armed().kind;
    return kind == FAULT_LOSS   ? VKERN_ERROR_DEVICE
           : kind == FAULT_DISK ? VKERN_ERROR_FILE
                                : VKERN_ERROR_OUT_OF_MEMORY;
}

static bool names_the_fault(vkern_status status) {
    const char *message = vkern_last_error();
    switch (fault_armed().kind) {
    case FAULT_LOSS:
        return status == VKERN_ERROR_DEVICE && strstr(message, "VK_ERROR_DEVICE_LOST");
    case FAULT_DISK:
        return (status == VKERN_ERROR_FILE || status == VKERN_ERROR_DATABASE) &&
               (strstr(message, "No space left") || strstr(message, "disk") ||
                strstr(message, "cannot be opened"));
    default: /* Commands that cannot be submitted are the end of their device. */
        if (status == VKERN_ERROR_DEVICE)
            return strstr(message, "VK_ERROR_OUT_OF_HOST_MEMORY; close the device");
        return status == VKERN_ERROR_OUT_OF_MEMORY &&
               strstr(message, fault_armed().kind == FAULT_VULKAN ? "VK_ERROR_OUT_OF_HOST_MEMORY"
                                                                  : "host is out of memory");
    }
}

bool step_goes_again(scene *s, vkern_status status, const char *file, int line) {
    if (status == VKERN_OK && s->kind == STEP_TWICE) {
        note_array(s, *s->out);
        poison(s, *s->out);
        step_begin(s, STEP_PLAIN, *s->out);
        return true;
    }
    if (status == VKERN_OK)
        return false;
    if (!fault_has_struck() || s->has_failed)
        scene_give_up(file, line, "success, since the fault is past");
    if (!names_the_fault(status))
        scene_give_up(file, line, "a status and a message that name the fault");
    if (memcmp(&s->held, &s->held_before, sizeof s->held) != 0 ||
        (s->target && digest_of(s, s->target) != s->target_before))
        scene_give_up(file, line, "an unchanged output");
    if (status == VKERN_ERROR_DEVICE && s->held.arrays[0]) {
        digest_of(s, s->held.arrays[0]); /* It ends the scene. */
        scene_give_up(file, line, "that nothing can be read from a device that has stopped");
    }
    if (status == VKERN_ERROR_DEVICE || s->is_unrepeatable || fault_armed().lasts)
        longjmp(s->exit, 1);
    s->has_failed = true;
    return true;
}

/* The arrays go first, so that the others release their last holds on them. */
static void release_all(handles *held) {
    for (size_t i = 0; i < COUNT_OF(held->arrays); i++)
        vkern_array_release(held->arrays[i]);
    for (size_t i = 0; i < COUNT_OF(held->lazies); i++)
        vkern_lazy_release(held->lazies[i]);
    for (size_t i = 0; i < COUNT_OF(held->layers); i++)
        vkern_layer_release(held->layers[i]);
    for (size_t i = 0; i < COUNT_OF(held->quantized); i++)
        vkern_quantized_release(held->quantized[i]);
    vkern_generator_release(held->generator);
    vkern_weights_release(held->weights);
    vkern_weights_release(held->loaded);
    vkern_fft_plan_release(held->plan);
    vkern_optimizer_release(held->optimizer);
    vkern_tape_release(held->tape);
    vkern_recording_release(held->recording);
    vkern_timer_release(held->timer);
}

static void play(scene *s, const script *script) {
    if (!s->device && !script->opens_its_own_device) {
        fault_pause();
        EXPECT_OK(vkern_device_open(NULL, &s->held.device));
        fault_resume();
        s->device = s->held.device;
    }
    script->play(s);
    if (s->device)
        CALL(vkern_device_wait(s->device));
    for (size_t i = 0; i < s->array_count; i++)
        if (s->held.arrays[i])
            note_array(s, s->held.arrays[i]);
}

static bool plays_to_the_end(scene *s, const script *script) {
    if (setjmp(s->exit)) /* NOLINT(cert-err52-cpp) */
        return false;
    play(s, script);
    return true;
}

bool scene_play(const script *script, vkern_device *shared, uint64_t *digest) {
    scene s = {.device = shared};
    const bool is_whole = plays_to_the_end(&s, script);
    vkern_memory_info memory = VKERN_MEMORY_INFO_INIT;
    if (s.mapping) {
        fault_pause();
        vkern_array_unmap(s.mapping);
        fault_resume();
    }
    release_all(&s.held);
    if (s.held.device) {
        fault_pause(); /* Calls that are still pending need memory to run, and hold their inputs. */
        EXPECT_OK(vkern_device_get_memory(s.held.device, &memory));
        fault_resume();
        EXPECT(memory.used_bytes == 0);
    }
    vkern_device_close(s.held.device);
    *digest = s.digest;
    return is_whole;
}
