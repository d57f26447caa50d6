#include "tuner/worker.h"

#include "cli/command.h"
#include "os/process.h"
#include <math.h>
#include <stdio.h>

#define SLICE_SECONDS 0.05
#define EXIT_SECONDS 0.2

/* Both ends are the same program, so structs go as they lie in memory. After the greeting come, for
 * each template, its lengths, its description and its SPIR-V. Then requests and replies take turns.
 */
typedef struct greeting {
    int device_index, template_count;
} greeting;

typedef struct template_lengths {
    size_t description, spirv;
} template_lengths;

typedef struct exchange {
    int channel;
    bool (*is_patient)(void *context, double waited); /* NULL waits for ever */
    void *context;
    double waited;
    bool gave_up;
} exchange;

static bool move(exchange *exchange, os_direction direction, const void *data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        const double start = os_now();
        const ptrdiff_t moved =
            os_channel_move(exchange->channel, direction, (char *)data + done, bytes - done,
                            exchange->is_patient ? SLICE_SECONDS : INFINITY);
        if (moved < 0)
            return false;
        done += (size_t)moved;
        /* Time in which this process was stopped too, as by Ctrl-Z, is not the worker's. */
        exchange->waited += MIN(os_now() - start, 10 * SLICE_SECONDS);
        exchange->gave_up = moved == 0 && exchange->is_patient &&
                            !exchange->is_patient(exchange->context, exchange->waited);
        if (exchange->gave_up)
            return false;
    }
    return true;
}

static bool greet(const worker *worker, exchange *exchange) {
    greeting greeting = {.device_index = worker->device_index};
    for (const user_kernel *each = worker->templates; each; each = each->next)
        greeting.template_count++;
    bool is_sent = move(exchange, OS_SEND, &greeting, sizeof greeting);
    for (const user_kernel *each = worker->templates; each && is_sent; each = each->next) {
        const template_lengths lengths = {strlen(each->description) + 1, each->shader.bytes};
        is_sent = move(exchange, OS_SEND, &lengths, sizeof lengths) &&
                  move(exchange, OS_SEND, each->description, lengths.description) &&
                  move(exchange, OS_SEND, each->shader.words, lengths.spirv);
    }
    return is_sent;
}

static void ask_worker(runner_link *link, const runner_request *request, runner_reply *reply,
                       bool (*is_patient)(void *context, double waited), void *context) {
    worker *worker = (struct worker *)link;
    const bool is_new = !worker->child.id;
    if (is_new && os_spawn_self("vktune", WORKER_ARGUMENT, &worker->child) != VKERN_OK) {
        *reply = (runner_reply){.verdict = VERDICT_CRASHED};
        snprintf(reply->cause, sizeof reply->cause, "%s", vkern_last_error());
        return;
    }
    exchange exchange = {worker->child.channel, is_patient, context, 0, false};
    const bool has_replied = (!is_new || greet(worker, &exchange)) &&
                             move(&exchange, OS_SEND, request, sizeof *request) &&
                             move(&exchange, OS_RECEIVE, reply, sizeof *reply);
    if (has_replied && reply->verdict != VERDICT_LOST)
        return;
    /* A lost device cannot be reset, and its driver is no longer to be trusted. */
    const short_text ending =
        os_end_child(&worker->child, has_replied || exchange.gave_up ? 0 : EXIT_SECONDS);
    if (has_replied)
        return;
    *reply = (runner_reply){
        .verdict = exchange.gave_up ? VERDICT_HUNG : VERDICT_CRASHED, .seconds = NAN, .error = NAN};
    if (exchange.gave_up)
        snprintf(reply->cause, sizeof reply->cause, "it hung, and the worker was killed after %s",
                 text_of_seconds(exchange.waited).text);
    else
        snprintf(reply->cause, sizeof reply->cause, "the worker crashed, with %s", ending.text);
}

void worker_init(worker *worker, int device_index, const user_kernel *templates) {
    *worker =
        (struct worker){.link = {ask_worker}, .device_index = device_index, .templates = templates};
}

void worker_stop(worker *worker) {
    os_end_child(&worker->child, EXIT_SECONDS);
}

static bool receive_template(exchange *exchange, user_kernel **received) {
    template_lengths lengths = {0};
    if (!move(exchange, OS_RECEIVE, &lengths, sizeof lengths))
        return false;
    char *description = malloc(lengths.description);
    uint32_t *spirv = malloc(lengths.spirv);
    const bool is_received =
        description && spirv && move(exchange, OS_RECEIVE, description, lengths.description) &&
        move(exchange, OS_RECEIVE, spirv, lengths.spirv) &&
        user_kernel_create(description, spirv, lengths.spirv, received) == VKERN_OK;
    free(description);
    free(spirv);
    return is_received;
}

int worker_serve(void) {
    exchange exchange = {0};
    greeting greeting;
    if (!os_become_child("vktune", &exchange.channel) ||
        !move(&exchange, OS_RECEIVE, &greeting, sizeof greeting)) {
        fputs("vktune: " WORKER_ARGUMENT " is for vktune's own use\n", stderr);
        return EXIT_USAGE;
    }
    family_set families = family_set_built_in();
    user_kernel *templates = NULL, **last = &templates;
    bool is_ready = true;
    for (int i = 0; i < greeting.template_count && is_ready; i++) {
        is_ready = receive_template(&exchange, last) &&
                   family_set_add(&families, &(*last)->family) == VKERN_OK;
        last = is_ready ? &(*last)->next : last;
    }

    runner runner;
    runner_request request;
    runner_reply reply;
    runner_init(&runner, greeting.device_index, UINT64_MAX, families.of);
    while (is_ready && move(&exchange, OS_RECEIVE, &request, sizeof request)) {
        runner_serve(&runner, &request, &reply);
        fflush(stdout); /* A validation layer's words must survive a kill. */
        move(&exchange, OS_SEND, &reply, sizeof reply);
    }
    runner_release(&runner);
    user_kernels_destroy(templates);
    return is_ready ? EXIT_DONE : EXIT_FAILED;
}
