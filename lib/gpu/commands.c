/* Turning jobs into commands, with the barriers between them. */
#include "gpu/internal.h"

#include "base/numbers.h"

static void note_usage(gpu_commands *commands, const gpu_span *spans, int read_count,
                       int span_count) {
    for (int i = 0; i < span_count; i++)
        commands->bytes += spans[i].end - spans[i].begin;
    usage_add(commands->usage, spans, read_count, span_count);
}

void commands_order(gpu *gpu, gpu_commands *commands, gpu_stage stage, const gpu_span *spans,
                    int read_count, int span_count) {
    static const struct {
        VkPipelineStageFlags stage;
        VkAccessFlags read, write;
    } masks[STAGE_COUNT] = {
        [STAGE_COMPUTE] = {VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT,
                           VK_ACCESS_SHADER_WRITE_BIT},
        [STAGE_TRANSFER] = {VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_READ_BIT,
                            VK_ACCESS_TRANSFER_WRITE_BIT},
    };
    commands->count++;
    note_usage(commands, spans, read_count, span_count);
    const unsigned awaited =
        hazards_enter(&commands->hazards, stage, spans, read_count, span_count);
    if (!awaited)
        return;

    VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .dstAccessMask = masks[stage].read | masks[stage].write};
    VkPipelineStageFlags earlier = 0;
    for (int i = 0; i < STAGE_COUNT; i++)
        if (awaited >> i & 1) {
            earlier |= masks[i].stage;
            barrier.srcAccessMask |= masks[i].write;
        }
    gpu->vk.CmdPipelineBarrier(commands->open, earlier, masks[stage].stage, 0, 1, &barrier, 0, NULL,
                               0, NULL);
    commands->barriers++;
}

bool commands_make_room(gpu *gpu, gpu_commands *commands, double work) {
    if (commands->open && commands->work > 0 && commands->work + work > gpu->pace.submission_work)
        commands->cut(gpu, commands);
    commands->work += work;
    return commands->open;
}

void commands_update(gpu *gpu, gpu_commands *commands, const gpu_buffer *buffer, uint64_t address,
                     const uint32_t *words, size_t count) {
    enum { MOST_WORDS = 16384 }; /* of one command, by the specification */
    const gpu_span span = span_of(address, 4 * (int64_t)count);
    commands_order(gpu, commands, STAGE_TRANSFER, &span, 0, 1);
    for (size_t first = 0; first < count; first += MOST_WORDS)
        gpu->vk.CmdUpdateBuffer(commands->open, buffer->block->buffer,
                                address - buffer->block->address + 4 * first,
                                4 * MIN(count - first, MOST_WORDS), words + first);
}

void job_resolve(const gpu_job *job, const gpu_step *step, const job_places *places,
                 gpu_span spans[GPU_MAX_SPANS]) {
    for (int i = 0; i < step->span_count; i++) {
        const gpu_span *span = &step->spans[i];
        spans[i] = span->in_scratch ? span_moved(span, places->scratch)
                   : span->in_table ? span_moved(span, places->table)
                   : span->lookup
                       ? span_moved(span, job->lookups.items[span->lookup - 1].kept->buffer.address)
                       : job_operand(job, span);
    }
}

void job_fill_table(const gpu_job *job, const job_places *places) {
    for (size_t i = 0; i < job->step_count; i++) {
        const gpu_step *step = &job->steps[i];
        if (step->kind != GPU_STEP_OPERANDS)
            continue;
        gpu_span spans[GPU_MAX_SPANS];
        job_resolve(job, step, places, spans);
        uint32_t *word = job->table.items + step->words[0];
        for (int j = 0; j < step->span_count; j++) {
            *word++ = (uint32_t)spans[j].address;
            *word++ = (uint32_t)(spans[j].address >> 32);
        }
    }
}

static uint32_t own_spans(const gpu_step *step) {
    return (uint32_t)(step->span_count - step->hooked.inputs - step->hooked.outputs);
}

/* Returns the number of words. */
static uint32_t gather_push_constants(const gpu_step *step, const gpu_span *spans,
                                      uint64_t fault_record, uint32_t push[GPU_MOST_PUSH_WORDS]) {
    uint32_t count = 2 * own_spans(step);
    if (!step->grid_y)
        push[count++] = 0; /* the first workgroup */
    memcpy(push + count, step->words, 4 * (size_t)step->word_count);
    uint32_t next[2] = {0, count + step->hooked.first_word};
    for (int i = 0; i < step->span_count; i++) {
        const uint64_t address = step->spans[i].is_fault_record ? fault_record : spans[i].address;
        uint32_t *at = &next[i < step->input_count ? i >= step->input_count - step->hooked.inputs
                                                   : i >= step->span_count - step->hooked.outputs];
        push[(*at)++] = (uint32_t)address;
        push[(*at)++] = (uint32_t)(address >> 32);
    }
    if (!step->guards_loops)
        return count + (uint32_t)step->word_count;
    count = (uint32_t)step_guard_place(step);
    push[count++] = (uint32_t)fault_record;
    push[count++] = (uint32_t)(fault_record >> 32);
    return count;
}

static void bind(gpu *gpu, gpu_commands *commands, const gpu_step *step, const uint32_t *push,
                 uint32_t count) {
    /* A command buffer's first dispatch defines all words: a shader may declare more than it reads.
     */
    count = commands->bound ? count : (uint32_t)gpu_push_words(&gpu->info);
    VkPipeline pipeline = step->pipeline->handle;
    if (pipeline != commands->bound) {
        gpu->vk.CmdBindPipeline(commands->open, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
        /* The job's letting go publishes it. */
        if (commands->serial)
            atomic_store_explicit(&step->pipeline->last_use, commands->serial,
                                  memory_order_relaxed);
    }
    commands->bound = pipeline;
    gpu->vk.CmdPushConstants(commands->open, gpu->pipelines.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                             4 * count, push);
}

void commands_add_step(gpu *gpu, gpu_commands *commands, const gpu_job *job, const gpu_step *step,
                       const job_places *places) {
    if (step->kind == GPU_STEP_FENCE) {
        hazards_fence(&commands->hazards);
        return;
    }
    gpu_span spans[GPU_MAX_SPANS];
    job_resolve(job, step, places, spans);
    if (step->kind == GPU_STEP_OPERANDS) {
        note_usage(commands, spans, step->input_count, step->span_count);
        return;
    }
    uint32_t push[GPU_MOST_PUSH_WORDS] = {0};
    const uint32_t pushed = gather_push_constants(step, spans, places->fault_record, push);

    /* One barrier serves all pieces, since it reaches into later submissions. vkCmdDispatchBase
     * would spare the push constant, but pieces made with it came out wrong on an H200. */
    commands_order(gpu, commands, STAGE_COMPUTE, spans, step->input_count, step->span_count);
    const uint32_t piece = pace_piece_of(&gpu->pace, &gpu->info, step);
    for (uint32_t first = 0; first < step->groups; first += piece) {
        const uint32_t groups = MIN(piece, step->groups - first);
        if (!commands_make_room(gpu, commands, step->work * groups / step->groups))
            return;
        if (first > 0)
            push[2 * (size_t)own_spans(step)] = first;
        bind(gpu, commands, step, push, pushed);
        gpu->vk.CmdDispatch(commands->open, groups, MAX(step->grid_y, 1), MAX(step->grid_z, 1));
    }
    commands->dispatches++;
}

void commands_add_job(gpu *gpu, gpu_commands *commands, const gpu_job *job,
                      const job_places *places) {
    for (size_t i = 0; i < job->step_count && commands->open; i++)
        commands_add_step(gpu, commands, job, &job->steps[i], places);
}
