/* Text as editors save it, vkbench's results, measured spaces and safetensors. */
#include "base/encoding.h"
#include "bench/compare/compare.h"
#include "bench/pictures/gallery.h"
#include "core/dtype.h"
#include "formats/safetensors/reader.h"
#include "fuzz.h"
#include "os/file.h"
#include "tuner/space_file.h"
#include <math.h>

bool fuzz_text(input from) {
    char *text = malloc(from.bytes + 1);
    EXPECT(text);
    memcpy(text, from.text, from.bytes + 1);
    const bool is_wide = strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0;
    const bool is_taken = os_decode_text(&text, from.bytes) == VKERN_OK;
    EXPECT(!is_taken || !is_wide || text_is_utf8(text));
    for (char *rest = text, *line; is_taken && (line = text_next_line(&rest));) {
        EXPECT(!strpbrk(line, "\r\n"));
        text_make_printable(line);
        EXPECT(text_is_utf8(line));
    }
    free(text);
    return is_taken;
}

static void expect_harmless(long_text *out) {
    EXPECT(!out->lacks_memory && text_is_utf8(text_in(out)) && !strchr(text_in(out), '\033'));
    long_text_release(out);
}

static void show_runs(const run_set *runs) {
    cJSON *comparison = NULL;
    EXPECT_OK(comparison_make(runs, &runs->of[0], 0.03, &comparison));
    printer page = {.language = IN_HTML}, table = {.language = IN_PLAIN_TEXT};
    comparison_print(&page, comparison);
    run_print(&page, &runs->of[0]);
    run_print(&table, &runs->of[1]);
    EXPECT(!strstr(text_in(&page.out), "<script"));
    expect_harmless(&page.out);
    expect_harmless(&table.out);
    cJSON_Delete(comparison);

    gallery *gallery = NULL;
    EXPECT_OK(gallery_make(runs, &gallery));
    for (size_t i = 0; i < gallery->pictures.count; i++) {
        long_text script = {0};
        picture_put_script(&gallery->pictures.items[i], true, &script);
        EXPECT(!strpbrk(text_in(&script), "`@")); /* With these, gnuplot would run commands. */
        expect_harmless(&script);
    }
    gallery_destroy(gallery);
}

/* Two runs, with a form feed between them. */
bool fuzz_results(input from) {
    run_set runs = {.count = 2, .of = {{.origin = "base"}, {.origin = "other"}}};
    const bool is_taken = run_parse(input_cut(&from, '\f'), &runs.of[0]) == VKERN_OK &&
                          run_parse(from.text, &runs.of[1]) == VKERN_OK;
    if (is_taken)
        show_runs(&runs);
    run_release(&runs.of[0]);
    run_release(&runs.of[1]);
    return is_taken;
}

bool fuzz_space(input from) {
    measured_space space;
    const bool is_taken = space_file_read(input_as_file(from), &space) == VKERN_OK;
    EXPECT(!is_taken || space.values.count == space.times.count * (size_t)space.axis_count);
    for (size_t i = 0; i < space.values.count; i++)
        EXPECT(isfinite(space.values.items[i]));
    for (size_t i = 0; i < space.times.count; i++)
        EXPECT(isnan(space.times.items[i]) || space.times.items[i] > 0);
    measured_space_release(&space);
    return is_taken;
}

bool fuzz_safetensors(input from) {
    tensor_file file = {0};
    bool is_taken = tensor_file_open(&file, input_as_file(from)) == VKERN_OK;
    int64_t covered = file.data_offset;
    for (size_t i = 0; is_taken && i < file.tensors.count; i++) {
        tensor *each = &file.tensors.items[i];
        EXPECT(tensor_file_find(&file, each->name) == each && text_is_utf8(each->name));
        covered += tensor_bytes(each);
        is_taken = tensor_describe(each) == VKERN_OK;
        if (!is_taken)
            break;
        char *data = NULL;
        EXPECT_OK(allocate_bytes(layout_count(&each->shape) * dtype_bytes(each->dtype), &data));
        EXPECT_OK(tensor_read(&file, each, data));
        free(data);
    }
    EXPECT(!is_taken || covered == (int64_t)from.bytes);
    tensor_file_close(&file);
    return is_taken;
}
