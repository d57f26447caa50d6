/* vkbench devices: which one is the fastest. */
#include "bench/timing/timing.h"

#include "os/process.h"
#include <math.h>
#include <stdio.h>

static const char *const ranking_names[] = {[VKERN_RANKING_FFT] = "fft",
                                            [VKERN_RANKING_BANDWIDTH] = "bandwidth",
                                            [VKERN_RANKING_MATMUL] = "matmul",
                                            [VKERN_RANKING_NONE] = "none"};

static const char *const standing_names[] = {[VKERN_STANDING_RANKED] = "ranked",
                                             [VKERN_STANDING_FAILED] = "failed",
                                             [VKERN_STANDING_LEFT_OUT] = "left_out"};

/* As in the Python package. */
static const char *const kind_names[] = {[VKERN_DEVICE_OTHER] = "other",
                                         [VKERN_DEVICE_INTEGRATED] = "integrated",
                                         [VKERN_DEVICE_DISCRETE] = "discrete",
                                         [VKERN_DEVICE_VIRTUAL] = "virtual",
                                         [VKERN_DEVICE_SOFTWARE] = "software"};

enum { MOST_NAMES = 2 * GPU_MAX_DEVICES };

/* The options, and what they point to. */
typedef struct criteria {
    vkern_rank_options options;
    size_t shape[VKERN_MAX_DIMS];
    int axes[VKERN_MAX_DIMS];
    const char *names[MOST_NAMES];
    char spelled[MOST_NAMES][256];
    problem_text transform;
} criteria;

static vkern_status read_ranking(const char *text, vkern_ranking *ranking) {
    for (size_t i = 0; text && i < COUNT_OF(ranking_names); i++)
        if (strcmp(text, ranking_names[i]) == 0) {
            *ranking = (vkern_ranking)i;
            return VKERN_OK;
        }
    return text ? FAIL(VKERN_ERROR_ARGUMENT, "--ranking takes fft, bandwidth, matmul or none")
                : VKERN_OK;
}

/* As drivers report memory, each unit is 1024 of the one before, however it is spelled. */
static vkern_status read_memory(const request *request, uint64_t *bytes) {
    static const char units[] = "kmgt";
    const char *text = option_of(request, OPTION_MIN_MEM);
    if (!text)
        return VKERN_OK;
    char *end = NULL;
    double amount = strtod(text, &end);
    const bool has_number = end != text;
    end += *end == ' ';
    const char *unit = *end ? strchr(units, text_lower(*end)) : NULL;
    if (unit) {
        amount = ldexp(amount, 10 * (int)(unit - units + 1));
        end += 1 + text_starts_with_folded(end + 1, "ib");
    }
    end += text_lower(*end) == 'b';
    if (!has_number || *end || !(amount >= 0 && amount < 0x1p63))
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "--min-mem takes a size such as 8G, 512MiB or 2000000000, and not \"%.40s\"",
                    text);
    if (!unit && amount > 0 && amount < MIB)
        command_say(request->command, "--min-mem %s means bytes; for gigabytes, write %gG", text,
                    amount);
    *bytes = (uint64_t)ceil(amount);
    return VKERN_OK;
}

static int read_list(const char *text, int64_t least, int64_t most, int64_t *numbers) {
    return (int)text_to_integers(text, ",xX", least, most, numbers, VKERN_MAX_DIMS);
}

static vkern_status read_transform(const request *request, criteria *read) {
    vkern_rank_options *options = &read->options;
    const char *shape = option_of(request, OPTION_FFT_SHAPE);
    const char *axes = option_of(request, OPTION_FFT_AXES);
    if ((shape || axes) && options->ranking != VKERN_RANKING_FFT)
        return FAIL(VKERN_ERROR_ARGUMENT, "--fft-shape and --fft-axes go with --ranking fft");
    int64_t numbers[VKERN_MAX_DIMS];
    options->fft_ndim = shape ? read_list(shape, 1, INT64_MAX, numbers) : 0;
    if (shape && options->fft_ndim == 0)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "--fft-shape takes up to %d sizes from 1 on, such as 16x256x256",
                    VKERN_MAX_DIMS);
    for (int i = 0; i < options->fft_ndim; i++)
        read->shape[i] = (size_t)numbers[i];
    options->fft_axis_count = axes ? read_list(axes, -1000, 1000, numbers) : 0;
    if (axes && options->fft_axis_count == 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "--fft-axes takes up to %d axes, such as 0,2 or -1,-2",
                    VKERN_MAX_DIMS);
    for (int i = 0; i < options->fft_axis_count; i++)
        read->axes[i] = (int)numbers[i];
    options->fft_shape = shape ? read->shape : NULL;
    options->fft_axes = axes ? read->axes : NULL;
    return transform_problem(options->fft_ndim, options->fft_shape, options->fft_axis_count,
                             options->fft_axes, &read->transform);
}

/* A comma in parentheses is part of a name, as in "llvmpipe (LLVM 15.0.6, 256 bits)". */
static vkern_status add_names(const char *text, criteria *to) {
    while (*text && strcmp(text, "all") != 0) {
        text += strspn(text, " ");
        size_t length = 0;
        for (int depth = 0; text[length] && (text[length] != ',' || depth > 0); length++)
            depth += (text[length] == '(') - (text[length] == ')');
        const size_t place = to->options.name_count;
        if (place == MOST_NAMES)
            return FAIL(VKERN_ERROR_LIMIT, "the limit is %d names", MOST_NAMES);
        snprintf(to->spelled[place], sizeof to->spelled[place], "%.*s", (int)MIN(length, 255),
                 text);
        to->names[place] = to->spelled[place];
        to->options.name_count += length > 0;
        text += length + (text[length] == ',');
    }
    return VKERN_OK;
}

static vkern_status read_criteria(const request *request, criteria *read) {
    const command *command = request->command;
    vkern_rank_options *options = &read->options;
    *options = (vkern_rank_options)VKERN_RANK_OPTIONS_INIT;
    options->only_gpu = option_of(request, OPTION_ONLY_GPU) != NULL;
    options->names = read->names;
    options->measuring = &request->measuring;
    options->database = command->database;
    if (request->word_count > 0 && !command->gpu)
        return FAIL(VKERN_ERROR_ARGUMENT, "unknown argument \"%.100s\"; names follow --gpu",
                    request->words[0]);
    for (size_t i = 0; i < command->gpus.count; i++)
        TRY(add_names(command->gpus.items[i], read));
    for (size_t i = 0; i < request->word_count; i++)
        TRY(add_names(request->words[i], read));
    TRY(read_ranking(option_of(request, OPTION_RANKING), &options->ranking));
    TRY(read_memory(request, &options->min_memory_bytes));
    TRY(read_transform(request, read));
    if (option_of(request, OPTION_DRY_RUN))
        options->ranking = VKERN_RANKING_NONE;
    return VKERN_OK;
}

static bool add_measurement(cJSON *item, const gpu_info *gpu, const vkern_device_rank *rank,
                            const criteria *asked) {
    const method method = method_for(gpu, asked->options.measuring);
    const vkern_measurement found = {.seconds = rank->seconds,
                                     .spread = rank->spread,
                                     .samples = rank->samples,
                                     .is_steady = rank->is_steady,
                                     .has_steady_clock = rank->has_steady_clock,
                                     .gbytes_per_s = rank->gbytes_per_s,
                                     .gflops = rank->gflops};
    return JSON_STRING(item, "problem",
                       ranking_problem(asked->options.ranking, gpu, &asked->transform).text) &&
           add_figure(item, found) && add_settings(item, &method);
}

static bool add_device(cJSON *item, const gpu_info *gpu, const vkern_device_rank *rank,
                       const criteria *asked) {
    const vkern_device_info *facts = &gpu->facts;
    return JSON_NUMBER(item, "index", facts->index) && JSON_STRING(item, "name", facts->name) &&
           JSON_STRING(item, "kind", kind_names[facts->kind]) &&
           JSON_STRING(item, "driver", facts->driver) && JSON_STRING(item, "uuid", facts->uuid) &&
           JSON_NUMBER(item, "memory_bytes", facts->memory_bytes) &&
           JSON_STRING(item, "standing", standing_names[rank->standing]) &&
           (!rank->reason[0] || JSON_STRING(item, "reason", rank->reason)) &&
           (rank->samples == 0 || add_measurement(item, gpu, rank, asked));
}

static vkern_status fill_document(cJSON *root, const criteria *asked,
                                  const vkern_device_rank *ranks, size_t count) {
    gpu_list *list = NULL;
    TRY(gpu_enumerate(&list));
    bool is_complete = JSON_NUMBER(root, "format", RESULTS_FORMAT) &&
                       JSON_STRING(root, "version", vkern_version()) &&
                       JSON_STRING(root, "date", os_date().text) &&
                       JSON_STRING(root, "ranking", ranking_names[asked->options.ranking]);
    cJSON *ranked = cJSON_AddArrayToObject(root, "devices");
    cJSON *skipped = cJSON_AddArrayToObject(root, "skipped");
    for (const vkern_device_rank *each = ranks; each < ranks + count && is_complete; each++)
        is_complete =
            add_device(json_add_object(each->standing == VKERN_STANDING_RANKED ? ranked : skipped),
                       &list->devices[each->index], each, asked);
    free(list);
    return is_complete && ranked && skipped ? VKERN_OK : FAIL_HOST_MEMORY();
}

static void describe(printer *to, const void *document) {
    const bool is_measured = strcmp(json_text_at(document, "ranking"), "none") != 0;
    sheet sheet = {.columns = {{"index", 1},
                               {"device", -1},
                               {"kind", -1},
                               {"memory", 1},
                               {is_measured ? "Gflop/s" : NULL, 1},
                               {"Gbytes/s", 1},
                               {"spread", 1},
                               {"samples", 1},
                               {"steady", -1},
                               {"problem", -1}}};
    const cJSON *each = NULL;
    cJSON_ArrayForEach(each, json_at(document, "devices")) {
        sheet_add(&sheet, "%.0f", json_number_at(each, "index"));
        sheet_add(&sheet, "%s", json_text_at(each, "name"));
        sheet_add(&sheet, "%s", json_text_at(each, "kind"));
        sheet_add(&sheet, "%s", text_of_bytes((int64_t)json_number_at(each, "memory_bytes")).text);
        if (!is_measured)
            continue;
        sheet_add(&sheet, "%s", text_of_rate(json_number_at(each, "gflops")).text);
        sheet_add(&sheet, "%s", text_of_rate(json_number_at(each, "gbytes_per_s")).text);
        sheet_add_sampling(&sheet, each);
        sheet_add(&sheet, "%s", json_text_at(each, "problem"));
    }
    if (sheet.cells.bytes.count > 0)
        print_sheet(to, &sheet);
    cJSON_ArrayForEach(each, json_at(document, "skipped")) {
        print_paragraph(to, "Skipped %.0f, %s (%s): %s", json_number_at(each, "index"),
                        json_text_at(each, "name"),
                        strcmp(json_text_at(each, "standing"), "failed") == 0 ? "failed"
                                                                              : "left out",
                        json_text_at(each, "reason"));
    }
}

static int rank_and_answer(const request *request, const criteria *asked, cJSON *document) {
    static const char *const fields[] = {"index",        "name",         "kind",    "driver",
                                         "uuid",         "memory_bytes", "ranking", "problem",
                                         "seconds",      "spread",       "samples", "steady",
                                         "steady_clock", "gbytes_per_s", "gflops",  NULL};
    vkern_device_rank ranks[GPU_MAX_DEVICES] = {VKERN_DEVICE_RANK_INIT};
    size_t count = 0;
    const vkern_status status = vkern_rank_devices(&asked->options, ranks, COUNT_OF(ranks), &count);
    if (count == 0 || fill_document(document, asked, ranks, count) != VKERN_OK)
        return command_fail(request->command);
    const int exit_status =
        answer_write(request, &(answer){document, describe, document, "devices", fields});
    for (size_t i = 0; i < count && !answer_shows_table(request); i++)
        if (ranks[i].standing != VKERN_STANDING_RANKED)
            command_say(request->command, "skipped device %d: %s", ranks[i].index, ranks[i].reason);
    if (status == VKERN_OK)
        return exit_status;
    command_say(request->command, "no device is left to rank");
    return EXIT_FAILED;
}

int rank_devices(const request *request) {
    criteria asked;
    if (read_criteria(request, &asked) != VKERN_OK)
        return command_fail_usage(request->command, vkern_last_error());
    cJSON *document = cJSON_CreateObject();
    const int exit_status = rank_and_answer(request, &asked, document);
    cJSON_Delete(document);
    return exit_status;
}
