/* What the hooks of shaders/fft.comp stand for. */
#include "ops/fft/launch.h"

#include "gpu/link.h"
#include <stdio.h>

typedef struct name {
    char text[GPU_LINK_NAME_BYTES];
} name;

static name numbered(const char *stem, uint32_t number) {
    name result;
    snprintf(result.text, sizeof result.text, "%s_%u", stem, number % 100);
    return result;
}

static void leave_out_unless(gpu_links *links, const char *function, bool is_needed) {
    if (!is_needed)
        links_add(links, function, NULL);
}

static void link_stages(const fft_constants *of, gpu_links *links) {
    for (uint32_t stage = 0; stage < FFT_MAX_STAGES; stage++) {
        const uint32_t radix = fft_field(of->radices, stage);
        if (radix > 1)
            links_add(links, numbered("butterflies", stage).text, numbered("radix", radix).text);
        if (radix > 1 && stage + 1 == of->stages)
            links_add(links, "last_butterflies", numbered("radix", radix).text);
        if (stage >= of->stages) {
            links_add(links, numbered("stage", stage).text, NULL);
            links_add(links, numbered("back", stage - 1).text, NULL);
        }
    }
    if (of->computes_twiddles)
        links_add(links, "twiddle_of", "twiddle_computed");
    leave_out_unless(links, "continue_passes", of->earlier > 1);
    leave_out_unless(links, "hand_over_imaginary", of->by_parts);
    leave_out_unless(links, "convolve", of->convolves);
}

static void link_kind(const fft_constants *of, gpu_links *links) {
    static const char *const samples[] = {"sample_plain", "sample_cosine_1", "sample_2", NULL,
                                          "sample_4"};
    static const char *const emits[] = {"emit_plain", "emit_cosine_1", "emit_2", NULL, "emit_4"};
    const bool is_sine_1 = of->is_sine && of->type == 1;
    if (of->type != 3) {
        links_add(links, "sample_of", is_sine_1 ? "sample_sine_1" : samples[of->type]);
        links_add(links, "emit", is_sine_1 ? "emit_sine_1" : emits[of->type]);
    }
    links_add(links, "bin_of", of->type == 3 ? "bin_3" : "bin_plain");
    links_add(links, "place", of->type == 3 ? "place_3" : "place_plain");
}

static void link_loads(const fft_constants *of, gpu_links *links) {
    static const char *const sources[] = {
        [FORM_COMPLEX] = "source_complex",           [FORM_SAMPLES] = "source_samples",
        [FORM_SAMPLE_PAIRS] = "source_sample_pairs", [FORM_BINS] = "source_bins",
        [FORM_BIN_PAIRS] = "source_bin_pairs",       [FORM_FOLDED] = "source_folded"};
    const bool is_rader = of->wrap == WRAP_RADER;
    links_add(links, "source", sources[of->takes]);
    links_add(links, "fetch",
              is_rader                    ? "fetch_permuted"
              : of->wraps_input           ? "fetch_chirped"
              : of->takes == FORM_COMPLEX ? "load_complex"
                                          : "fetch_source");
    leave_out_unless(links, "load_for_permuting", is_rader);
    links_add(links, "filtered", is_rader ? "filter_permuted" : "filter_chirped");
}

static void link_stores(const fft_constants *of, gpu_links *links) {
    static const char *const sinks[] = {
        [FORM_COMPLEX] = "sink_complex",           [FORM_SAMPLES] = "sink_samples",
        [FORM_SAMPLE_PAIRS] = "sink_sample_pairs", [FORM_BINS] = "sink_bins",
        [FORM_BIN_PAIRS] = NULL,                   [FORM_FOLDED] = "sink_folded"};
    const bool is_plain = of->gives == FORM_COMPLEX && !of->is_staged;
    links_add(links, "deliver",
              of->wrap == WRAP_RADER ? "deliver_permuted"
              : of->unwraps          ? "deliver_chirped"
              : is_plain             ? "store_complex"
                                     : "deliver_sink");
    links_add(links, "unwrap", "unwrap_chirped");
    leave_out_unless(links, "unwrap_all", of->unwraps && of->wrap == WRAP_BLUESTEIN);
    links_add(links, "sink", of->is_staged ? "sink_shared" : sinks[of->gives]);
    links_add(links, "final_sink", sinks[of->gives]);
    links_add(links, "finish", of->gives == FORM_BIN_PAIRS ? "finish_pair" : "finish_point");
    leave_out_unless(links, "finish_all", of->is_staged);
}

void fft_link(const uint32_t *words, gpu_links *links) {
    fft_constants of;
    memcpy(&of, words, sizeof of);
    links->unrolled_count = of.points;
    links_add(links, "catalogue", NULL);
    link_kind(&of, links);
    if (of.makes_pairs_only) {
        links_add(links, "run_pass", "run_pairs");
        return;
    }
    link_loads(&of, links);
    link_stages(&of, links);
    link_stores(&of, links);
}
