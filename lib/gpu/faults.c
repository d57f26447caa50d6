/* Faults that kernels find after their call has returned, such as a bad index.
 *
 * A job that may meet one gets a record in host memory, which the host looks at only once the job's
 * batch has run. Until then nobody knows whether anything is wrong, so later commands just add what
 * they read and write to a log. Nearly always the record stays empty, and the log is thrown away.
 * Otherwise it is played, which carries the fault to all memory that depends on it. */
#include "gpu/internal.h"

/* Each job has a command, so no more of them can be under way. */
enum { RECORDS = STREAM_BATCHES * (BATCH_MOST_COMMANDS + SECTION_MOST_RECORDS) };

typedef enum event_kind {
    EVENT_JOB,              /* one that has a record; those after it wait until it has run */
    EVENT_DISPATCH,         /* the reads and then the writes that follow are one dispatch's */
    EVENT_DISPATCH_AT_RISK, /* and it has its job's record */
    EVENT_READ,
    EVENT_WRITE,
    EVENT_CLEAN,
    EVENT_DOWNLOAD
} event_kind;

typedef struct fault_event {
    event_kind kind;
    int output; /* of a dispatch whose outputs have sources of their own */
    union {
        struct {
            gpu_range range;
            fault_reader *reader; /* of a download; NULL if it has given up */
        };
        struct {
            uint64_t serial, caller;
            fault_record *record;
        } job;
    };
} fault_event;

/* The system's own ids are used again, and a new thread must not inherit an old one's faults. */
uint64_t gpu_thread_number(void) {
    static _Atomic uint64_t last;
    static _Thread_local uint64_t own;
    if (!own)
        own = ++last;
    return own;
}

vkern_status faults_create(gpu *gpu) {
    const size_t bytes = RECORDS * sizeof(fault_record);
    TRY(block_create(gpu, (int64_t)bytes, BLOCK_SHARED, &gpu->faults.records));
    memset(gpu->faults.records->mapped, 0, bytes);
    return VKERN_OK;
}

void faults_destroy(gpu *gpu) {
    block_destroy_all(gpu, gpu->faults.records);
    free(gpu->faults.log.items);
    reports_release(&gpu->faults.reports);
}

/* What is carried from one event to the next. */
typedef struct flow {
    bool job_failed;
    size_t job_fault;
    fault_set read[GPU_MAX_RESULTS + 1];
} flow;

static void play(fault_reports *reports, const fault_event *event, flow *flow) {
    fault_set *read = &flow->read[event->output];
    switch (event->kind) {
    case EVENT_JOB:
        flow->job_failed = event->job.record->kind != FAULT_KIND_NONE;
        if (flow->job_failed)
            flow->job_fault = reports_add(reports, event->job.record, event->job.caller);
        *event->job.record = (fault_record){0};
        break;
    case EVENT_DISPATCH:
    case EVENT_DISPATCH_AT_RISK:
        *read = (fault_set){{0}};
        if (event->kind == EVENT_DISPATCH_AT_RISK && flow->job_failed)
            fault_set_add(read, flow->job_fault);
        break;
    case EVENT_READ:
        taints_gather(&reports->taints, event->range, read);
        break;
    case EVENT_WRITE:
        if (!fault_set_is_empty(read))
            taints_add(&reports->taints, event->range, read);
        break;
    case EVENT_CLEAN:
        taints_clear(&reports->taints, event->range);
        break;
    case EVENT_DOWNLOAD:
        if (event->reader) {
            const fault_record told =
                reports_tell_reader(reports, event->reader->thread, event->range);
            if (event->reader->fault.kind == FAULT_KIND_NONE)
                event->reader->fault = told;
        }
        break;
    }
}

void faults_collect(gpu *gpu) {
    gpu_faults *faults = &gpu->faults;
    if (!faults->is_logging)
        return;
    const uint64_t completed = gpu->stream.timeline.completed;
    fault_event *events = faults->log.items;
    bool matters = !taints_are_empty(&faults->reports.taints);
    flow flow = {0};
    for (; faults->played < faults->log.count; faults->played++) {
        const fault_event *event = &events[faults->played];
        if (event->kind == EVENT_JOB && event->job.serial > completed)
            break;
        matters |= event->kind == EVENT_JOB && event->job.record->kind != FAULT_KIND_NONE;
        if (matters)
            play(&faults->reports, event, &flow);
    }
    const size_t left = faults->log.count - faults->played;
    if (faults->played > left) {
        memmove(events, events + faults->played, left * sizeof *events);
        faults->log.count = left;
        faults->played = 0;
    }
    faults->is_logging = left > 0 || !taints_are_empty(&faults->reports.taints);
}

static vkern_status reserve(gpu_faults *faults, size_t events) {
    return LIST_RESERVE(&faults->log, faults->log.count + events);
}

static fault_event *append(gpu_faults *faults, event_kind kind) {
    fault_event *event = &faults->log.items[faults->log.count++];
    *event = (fault_event){.kind = kind};
    return event;
}

/* Whether the job uses what the range held before. */
static bool reads_before_writing(const gpu_job *job, const gpu_span *range) {
    for (size_t i = 0; i < job->step_count; i++)
        for (int j = 0; j < job->steps[i].span_count; j++) {
            const gpu_span span = job_operand(job, &job->steps[i].spans[j]);
            if (span.begin < range->end && range->begin < span.end)
                return j < job->steps[i].input_count;
        }
    return false;
}

static void log_spans(gpu_faults *faults, event_kind kind, const gpu_span *spans, int first,
                      int end) {
    for (int i = first; i < end; i++)
        if (spans[i].begin < spans[i].end)
            append(faults, kind)->range = (gpu_range){spans[i].begin, spans[i].end};
}

static void give_to_output(gpu_faults *faults, size_t first_event, int output) {
    for (size_t i = first_event; i < faults->log.count; i++)
        faults->log.items[i].output = output;
}

/* Each output counts as a dispatch of its own. All read before any writes, as one may be in place.
 */
static void log_by_sources(gpu_faults *faults, const gpu_step *step, const gpu_span *spans) {
    const int outputs = step->span_count - step->input_count;
    for (int output = 0; output < outputs; output++) {
        const size_t first = faults->log.count;
        fault_event *dispatch = append(faults, EVENT_DISPATCH);
        for (int i = 0; i < step->input_count; i++) {
            if (!(step->sources[output] >> i & 1))
                continue;
            dispatch->kind =
                step->spans[i].is_fault_record ? EVENT_DISPATCH_AT_RISK : dispatch->kind;
            log_spans(faults, EVENT_READ, spans, i, i + 1);
        }
        give_to_output(faults, first, output);
    }
    for (int output = 0; output < outputs; output++) {
        const size_t first = faults->log.count;
        log_spans(faults, EVENT_WRITE, spans + step->input_count, output, output + 1);
        give_to_output(faults, first, output);
    }
}

static size_t most_events(const gpu_step *step) {
    const size_t spans = (size_t)step->span_count;
    return step->span_count && step->has_sources ? spans * (spans + 1) : 1 + 2 * spans;
}

static void log_dispatch(gpu *gpu, const gpu_step *step, const gpu_span *spans) {
    if (step->has_sources) {
        log_by_sources(&gpu->faults, step, spans);
        return;
    }
    bool is_at_risk = step->guards_loops;
    int outputs = 0;
    for (int i = 0; i < step->span_count; i++) {
        is_at_risk |= step->spans[i].is_fault_record;
        outputs += i >= step->input_count && spans[i].begin < spans[i].end;
    }
    append(&gpu->faults, is_at_risk ? EVENT_DISPATCH_AT_RISK : EVENT_DISPATCH);
    /* One output may be updated from another, as a weight is from its momentum. */
    log_spans(&gpu->faults, EVENT_READ, spans, 0,
              outputs > 1 ? step->span_count : step->input_count);
    log_spans(&gpu->faults, EVENT_WRITE, spans, step->input_count, step->span_count);
}

vkern_status faults_reserve_for_jobs(gpu *gpu, const gpu_job *jobs, size_t count) {
    bool logs = gpu->faults.is_logging;
    size_t events = 0;
    for (size_t i = 0; i < count; i++) {
        logs |= jobs[i].may_fault;
        events += 2 + GPU_MAX_RESULTS;
        for (size_t j = 0; j < jobs[i].step_count; j++)
            events += most_events(&jobs[i].steps[j]);
    }
    return logs ? reserve(&gpu->faults, events) : VKERN_OK;
}

void faults_log_job(gpu *gpu, const gpu_job *job, job_places *places) {
    gpu_faults *faults = &gpu->faults;
    if (!faults->is_logging && !job->may_fault)
        return;
    faults->is_logging = true;
    faults->logged_jobs++;
    if (job->may_fault) {
        const size_t place = faults->records_used++ % RECORDS;
        fault_event *event = append(faults, EVENT_JOB);
        event->job.serial = faults->last_serial = gpu->stream.timeline.begun;
        event->job.caller = job->caller ? job->caller : gpu_thread_number();
        event->job.record = (fault_record *)faults->records->mapped + place;
        places->fault_record = faults->records->address + place * sizeof(fault_record);
    }
    gpu_span spans[GPU_MAX_SPANS];
    for (int i = 0; i < job->overwritten_count; i++) {
        spans[0] = job_operand(job, &job->overwritten[i]);
        log_spans(faults, EVENT_CLEAN, spans, 0, !reads_before_writing(job, spans));
    }
    for (const gpu_step *step = job->steps; step && step < job->steps + job->step_count; step++)
        if (step->kind != GPU_STEP_FENCE) {
            job_resolve(job, step, places, spans);
            log_dispatch(gpu, step, spans);
        }
    /* A program's next job has the same scratch memory. */
    spans[0] = span_of(places->scratch, job->scratch_bytes);
    log_spans(faults, EVENT_CLEAN, spans, 0, 1);
}

vkern_status faults_reserve_for_transfer(gpu *gpu) {
    return gpu->faults.is_logging ? reserve(&gpu->faults, 1) : VKERN_OK;
}

vkern_status faults_log_transfer(gpu *gpu, gpu_range range, fault_reader *reader) {
    gpu_faults *faults = &gpu->faults;
    if (!faults->is_logging)
        return VKERN_OK;
    TRY(reserve(faults, 1));
    fault_event *event = append(faults, reader ? EVENT_DOWNLOAD : EVENT_CLEAN);
    event->range = range;
    event->reader = reader;
    if (reader) {
        reader->is_logged = true;
        reader->serial = faults->last_serial;
    }
    return VKERN_OK;
}

void faults_log_free(gpu *gpu, const gpu_buffer *buffer) {
    gpu_faults *faults = &gpu->faults;
    /* A buffer that no job can have tainted adds nothing, so the log grows only with the work. */
    if (!faults->is_logging || buffer->logged_jobs == faults->logged_jobs)
        return;
    os_lock(&gpu->stream.lock);
    if (faults->log.count == faults->log.capacity) {
        const saved_error before = error_save();
        (void)reserve(faults, 1);
        error_restore(&before);
    }
    /* Without memory it stays tainted until it is overwritten. */
    if (faults->is_logging && faults->log.count < faults->log.capacity)
        append(faults, EVENT_CLEAN)->range = range_of(buffer->address, buffer->bytes);
    os_unlock(&gpu->stream.lock);
}

vkern_status faults_end_read(gpu *gpu, fault_reader *reader, vkern_status status) {
    gpu_faults *faults = &gpu->faults;
    if (!reader->is_logged)
        return status;
    if (status == VKERN_OK)
        status = stream_wait_for(gpu, reader->serial);
    os_lock(&gpu->stream.lock);
    for (size_t i = faults->played; status != VKERN_OK && i < faults->log.count; i++)
        if (faults->log.items[i].kind == EVENT_DOWNLOAD && faults->log.items[i].reader == reader)
            faults->log.items[i].reader = NULL;
    faults_collect(gpu);
    os_unlock(&gpu->stream.lock);
    /* It comes before any other failure, since the thread now counts as told. */
    TRY(fault_record_check(&reader->fault));
    return status;
}

vkern_status gpu_report_faults(gpu *gpu) {
    gpu_faults *faults = &gpu->faults;
    if (!faults->is_logging && faults->reports.due_count == 0)
        return VKERN_OK;
    os_lock(&gpu->stream.lock);
    faults_collect(gpu);
    const fault_record fault = faults->reports.due_count > 0
                                   ? reports_tell_caller(&faults->reports, gpu_thread_number())
                                   : (fault_record){0};
    os_unlock(&gpu->stream.lock);
    return fault_record_check(&fault);
}
