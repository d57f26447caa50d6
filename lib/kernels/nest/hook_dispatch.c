/* A kernel's dispatch with its hooks. They share one array of pushed words, which has the addresses
 * of all their inputs, those of their outputs, and each one's arguments. */
#include "kernels/nest/hook.h"

#include "kernels/nest/code.h"
#include "spirv/spirv.h"

_Static_assert(sizeof(nest_constants) == sizeof(uint32_t[GPU_HOOK_CONSTANTS]), "they are copied");

typedef struct linked_hook {
    const bound_nest *of; /* NULL for none */
    nest_pass pass;
    coder coder;
    nest_constants constants;
} linked_hook;

typedef struct linker {
    gpu_job *job;
    gpu_dispatch dispatch;
    linked_hook hooks[GPU_MAX_HOOKS];
    gpu_span own[GPU_MAX_SPANS], added[GPU_MAX_SPANS + 1], partials;
    uint32_t input_count, span_count, argument_count; /* of the hooks */
    gpu_span spans[GPU_MAX_SPANS];
    uint32_t sources[GPU_MAX_RESULTS + 1], arguments[GPU_MOST_PUSH_WORDS];
} linker;

static bool plan_reduction(linker *to, const hook_site *site, int64_t offset, linked_hook *hook) {
    const nest *of = &hook->of->nest;
    const gpu_info *gpu = to->job->hooks->gpu;
    const int32_t subgroup = to->dispatch.subgroup_size
                                 ? to->dispatch.subgroup_size
                                 : gpu_shuffling_subgroup(gpu, site->rows.workgroup);
    const config chosen = {{site->rows.workgroup, 4, site->rows.quads, site->rows.lanes,
                            1, [NEST_SUBGROUP] = gpu_can_shuffle(gpu) ? subgroup : 0}};
    if (offset != 0 || site->row_length != nest_count(of, nest_position_axes(of)) ||
        site->rows.shared_bytes + 4 * nest_shared_words(of, &chosen) > gpu->max_shared_bytes)
        return false;
    hook->pass = nest_pass_of(of, &chosen);
    return true;
}

static bool plan_hook(linker *to, const hook_site *site, linked_hook *hook) {
    const gpu_span *span = &to->own[site->span];
    hook->of = !site->dtype ? NULL : site->own ? site->own : hook_at(to->job, span);
    if (!hook->of || nest_port(&hook->of->nest)->dtype != site->dtype)
        return false;
    const int64_t offset = site->own ? 0 : hook_offset(span);
    if (hook->of->nest.reduction_count)
        return to->job->hooks && site->rows.lanes > 0 && plan_reduction(to, site, offset, hook);
    const int64_t unit_bytes = site->vector * dtype_bytes(site->dtype);
    if (site->slots == 0 || site->vector * site->slots > MOST_HOOKED || offset % unit_bytes != 0)
        return false;
    hook->pass = nest_pass_of(&hook->of->nest, &(config){{1, site->vector, site->slots, 1, 1}});
    hook->pass.has_all_units = site->own;
    hook->pass.origin = offset / unit_bytes;
    return true;
}

static bool has_partials(const linked_hook *hook) {
    return hook->of && hook->of->nest.reduction_count && hook->pass.splits > 1;
}

/* With partial results, only a later pass has those of whole rows. */
static bool is_reached(const linked_hook *hook, int operand) {
    const nest *of = &hook->of->nest;
    bool found = !of->operands[operand].is_output || !has_partials(hook);
    for (const nest_step *step = of->steps + 1; step <= of->steps + of->step_count; step++)
        found |= step->kind == STEP_STORE && step->at == operand && step_is_in_loop(of, step);
    return found && !pass_has_port(of, &hook->pass, operand);
}

static void number_spans(linker *to, bool of_outputs) {
    for (linked_hook *hook = to->hooks; hook < to->hooks + GPU_MAX_HOOKS; hook++)
        for (int i = 0; hook->of && i < hook->of->nest.operand_count; i++)
            if (hook->of->nest.operands[i].is_output == of_outputs && is_reached(hook, i)) {
                hook->coder.span_of[i] = MIN(to->span_count, GPU_MAX_SPANS);
                to->added[hook->coder.span_of[i]] = hook->of->operands.spans[i];
                to->span_count++;
            }
}

static uint32_t own_words(const gpu_dispatch *of) {
    return 2 * (uint32_t)(of->input_count + of->output_count) + 1 +
           (uint32_t)of->argument_bytes / 4;
}

/* Whether they fit. */
static bool code_hooks(linker *to) {
    const hook_set *hooks = to->job->hooks;
    for (linked_hook *hook = to->hooks; hook < to->hooks + GPU_MAX_HOOKS; hook++) {
        coder_release(&hook->coder);
        hook->coder = (coder){to->job->status, .pass = &hook->pass,
                              .keeps_subnormals = hooks && hooks->gpu->keeps_subnormals};
        hook->pass.is_hook = true;
    }
    to->span_count = to->argument_count = 0;
    number_spans(to, false);
    to->input_count = to->span_count;
    number_spans(to, true);
    if (has_partials(&to->hooks[OUTPUT_HOOK]))
        to->hooks[OUTPUT_HOOK].coder.partials_written = to->span_count++;
    for (linked_hook *hook = to->hooks; hook < to->hooks + GPU_MAX_HOOKS; hook++)
        if (hook->of) {
            hook->coder.nest = &hook->of->nest;
            hook->coder.operands = &hook->of->operands;
            hook->constants = coder_add_pass(&hook->coder);
            hook->constants.first_argument = 2 * to->span_count + to->argument_count;
            to->argument_count += (uint32_t)hook->coder.arguments.count;
        }
    const gpu_dispatch *own = &to->dispatch;
    const int32_t room = hooks ? gpu_push_words(hooks->gpu) : GPU_PUSH_WORDS;
    return own_words(own) + 2 * to->span_count + to->argument_count <= (uint32_t)room &&
           (uint32_t)(own->input_count + own->output_count) + to->span_count <= GPU_MAX_SPANS &&
           (uint32_t)own->output_count + to->span_count - to->input_count <= GPU_MAX_RESULTS;
}

/* The epilogue goes first, since it costs least to run apart. */
static bool drop_a_hook(linker *to, const hook_site *sites) {
    for (int i = 0; i < GPU_MAX_HOOKS; i++)
        if (to->hooks[i].of && !sites[i].own) {
            to->hooks[i].of = NULL;
            return true;
        }
    return false;
}

/* Whatever the kernel gets reaches all its results. An epilogue's own loads reach only some. */
static void find_sources(linker *to, const hook_site *result) {
    const gpu_dispatch *own = &to->dispatch;
    const linked_hook *last = &to->hooks[OUTPUT_HOOK];
    const nest *of = last->of ? &last->of->nest : NULL;
    uint32_t of_kernel = (1U << (own->input_count + to->input_count)) - 1;
    for (int i = 0; of && i < of->operand_count; i++)
        if (!of->operands[i].is_output && !of->operands[i].is_port)
            of_kernel &= ~(1U << (own->input_count + last->coder.span_of[i]));
    for (size_t i = 0; i < COUNT_OF(to->sources); i++)
        to->sources[i] = of_kernel;
    if (!of)
        return;
    uint32_t sources[1 + NEST_MAX_STEPS];
    coder_find_sources(&last->coder, 0, sources);
    for (int at = 1; at <= of->step_count; at++) {
        const nest_step *step = &of->steps[at];
        if (step->kind == STEP_STORE && pass_has_port(of, &last->pass, step->at))
            to->sources[result->span - own->input_count] |= sources[at] << own->input_count;
        else if (step->kind == STEP_STORE && is_reached(last, step->at))
            to->sources[own->output_count + last->coder.span_of[step->at] - to->input_count] |=
                sources[at] << own->input_count;
    }
}

static void list_spans(linker *to) {
    gpu_dispatch *of = &to->dispatch;
    const uint32_t outputs = to->span_count - to->input_count;
    const struct {
        const gpu_span *from;
        size_t count;
    } parts[] = {{to->own, (size_t)of->input_count},
                 {to->added, to->input_count},
                 {to->own + of->input_count, (size_t)of->output_count},
                 {to->added + to->input_count, outputs}};
    gpu_span *next = to->spans;
    for (size_t i = 0; i < COUNT_OF(parts); next += parts[i++].count)
        memcpy(next, parts[i].from, parts[i].count * sizeof *next);
    of->hooked = (gpu_hooked){true, (uint8_t)to->input_count, (uint8_t)outputs,
                              (uint8_t)(of->argument_bytes / 4)};
    of->spans = to->spans;
    of->sources = to->sources;
    of->input_count += (int)to->input_count;
    of->output_count += (int)outputs;
}

static vkern_status append_program(linked_hook *hook, word_list *words, gpu_hook *described) {
    gpu_code *program = coder_finish(&hook->coder, 0);
    vkern_status status = hook->coder.status;
    if (program)
        status = LIST_RESERVE(words, words->count + program->count);
    if (program && status == VKERN_OK) {
        memcpy(words->items + words->count, program->words, 4 * program->count);
        described->first_word = (uint32_t)words->count;
        described->word_count = (uint32_t)program->count;
        words->count += program->count;
    }
    code_release(program);
    return status;
}

/* Puts each hook in the place of its span, and its arguments behind the kernel's. */
static vkern_status describe_hooks(linker *to, const hook_site *sites, word_list *words) {
    gpu_hooks all;
    memset(&all, 0, sizeof all);
    all.first_pushed = own_words(&to->dispatch);
    all.pushed_count = 2 * to->span_count + to->argument_count;
    TRY(LIST_RESERVE(words, sizeof all / 4));
    words->count = sizeof all / 4;
    for (int i = 0; i < GPU_MAX_HOOKS; i++) {
        linked_hook *hook = &to->hooks[i];
        gpu_hook *described = &all.of[i];
        if (!hook->of)
            continue;
        TRY(append_program(hook, words, described));
        hook->constants.pushed_words = MAX(all.pushed_count, 1);
        memcpy(described->constants, &hook->constants, sizeof described->constants);
        described->shader = nest_shader(&hook->of->nest);
        described->vector = (uint8_t)hook->constants.vector;
        described->slots = (uint8_t)hook->constants.unroll;
        uint32_t *arguments =
            to->arguments + to->dispatch.argument_bytes / 4 + hook->constants.first_argument;
        for (size_t j = 0; j < hook->coder.arguments.count; j++)
            arguments[j] = hook->coder.arguments.items[j];
        to->dispatch.flops += sites[i].own ? 0 : nest_pass_flops(&hook->of->nest, &hook->pass);
        gpu_span *span = &to->own[sites[i].span];
        const bool reduces = hook->of->nest.reduction_count > 0;
        if (!sites[i].own)
            *span = i == OUTPUT_HOOK && !reduces ? hook_destination(to->job, span) : (gpu_span){0};
        described->flags = (span->end ? 0 : HOOK_KEEPS_RESULT) | (reduces ? HOOK_REDUCES : 0) |
                           (coder_is_short(&hook->coder) ? HOOK_IS_SHORT : 0);
    }
    memcpy(words->items, &all, sizeof all);
    return VKERN_OK;
}

static void dispatch_linked(linker *to, const hook_site *sites) {
    gpu_job *job = to->job;
    gpu_dispatch *of = &to->dispatch;
    const linked_hook *last = &to->hooks[OUTPUT_HOOK];
    if (last->of && last->of->nest.reduction_count && !of->subgroup_size)
        of->subgroup_size = last->pass.config.of[NEST_SUBGROUP];
    if (has_partials(last))
        to->added[to->span_count - 1] = to->partials =
            job_scratch(job, nest_partial_bytes(&last->of->nest, last->pass.splits));
    word_list words = {0};
    memcpy(to->arguments, of->arguments, of->argument_bytes);
    job->status = describe_hooks(to, sites, &words);
    of->code = job->status == VKERN_OK ? code_create(words.items, words.count) : NULL;
    free(words.items);
    if (!of->code) {
        job->status = job->status == VKERN_OK ? FAIL_HOST_MEMORY() : job->status;
        return;
    }
    find_sources(to, &sites[OUTPUT_HOOK]);
    list_spans(to);
    of->arguments = to->arguments;
    of->argument_bytes += 4 * (2 * (size_t)to->span_count + to->argument_count);
    job_dispatch(job, of);
    code_release(of->code);
    if (has_partials(last))
        nest_record_rest(job, job->hooks->gpu, &last->of->nest, &last->pass, &last->of->operands,
                         to->partials);
}

static bool has_hooks(const linker *of) {
    bool found = false;
    for (int i = 0; i < GPU_MAX_HOOKS; i++)
        found |= of->hooks[i].of != NULL;
    return found;
}

void hooks_dispatch(gpu_job *job, const hook_site sites[GPU_MAX_HOOKS],
                    const gpu_dispatch *dispatch) {
    if (job->status != VKERN_OK || (!job->hooks && !sites[INNER_HOOK].own)) {
        job_dispatch(job, dispatch);
        return;
    }
    linker to = {job, .dispatch = *dispatch};
    memcpy(to.own, dispatch->spans,
           (size_t)(dispatch->input_count + dispatch->output_count) * sizeof *to.own);
    for (int i = 0; i < GPU_MAX_HOOKS; i++)
        if (!plan_hook(&to, &sites[i], &to.hooks[i]))
            to.hooks[i].of = NULL;
    while (!code_hooks(&to) && drop_a_hook(&to, sites))
        continue;
    if (has_hooks(&to))
        dispatch_linked(&to, sites);
    else
        job_dispatch(job, dispatch);
    for (int i = 0; i < GPU_MAX_HOOKS; i++)
        coder_release(&to.hooks[i].coder);
}
