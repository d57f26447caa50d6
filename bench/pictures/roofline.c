/* Each row's rate against its flops for each byte, under the device's ceilings. */
#include "bench/pictures/gallery.h"

#include "measure/ceilings.h"

static double ceiling_figure(const run *of, vkern_ceiling ceiling, const char *field) {
    return json_number_at(json_at(json_at(of->document, "ceilings"), ceiling_names[ceiling]),
                          field);
}

static void draw_rows(picture *into, const run *of) {
    groups kinds = {.words = 2};
    for (size_t i = 0; i < of->rows.count; i++)
        if (of->rows.items[i].gflops > 0)
            group_of(&kinds, of->rows.items[i].problem);
    for (int kind = 0; kind < kinds.count; kind++) {
        picture_series(into, (look){kind, kind, STROKE_NONE}, "%s", kinds.names[kind].text);
        for (const run_row *row = of->rows.items; row < of->rows.items + of->rows.count; row++)
            if (row->gflops > 0 && group_of(&kinds, row->problem) == kind)
                picture_point(into, row->gflops / row->gbytes_per_s, row->gflops, row->problem);
    }
}

static void draw_roofs(picture *into, const run *of, double bandwidth) {
    static const struct {
        vkern_ceiling ceiling;
        stroke stroke;
    } roofs[] = {{VKERN_CEILING_MATRIX_F16, STROKE_DASHED},
                 {VKERN_CEILING_F32, STROKE_SOLID},
                 {VKERN_CEILING_F64, STROKE_DOTTED}};
    double left = into->x.least, right = into->x.most;
    for (size_t i = 0; i < COUNT_OF(roofs); i++) {
        const double ridge = ceiling_figure(of, roofs[i].ceiling, "gflops") / bandwidth;
        left = ridge / 4 < left ? ridge / 4 : left;
        right = ridge * 4 > right ? ridge * 4 : right;
    }
    for (size_t i = 0; i < COUNT_OF(roofs); i++) {
        const char *name = ceiling_names[roofs[i].ceiling];
        const double peak = ceiling_figure(of, roofs[i].ceiling, "gflops");
        if (!(peak > 0))
            continue;
        picture_series(into, (look){GREY, NO_MARK, roofs[i].stroke}, "%s: %s Gflop/s", name,
                       text_of_rate(peak).text);
        picture_point(into, left, left * bandwidth, "copy");
        picture_point(into, peak / bandwidth, peak, name);
        picture_point(into, right, peak, name);
    }
}

void draw_roofline(gallery *into, size_t which) {
    const run *run = &into->runs->of[which];
    const double bandwidth = ceiling_figure(run, VKERN_CEILING_COPY, "gbytes_per_s");
    if (!(bandwidth > 0))
        return;
    picture picture = {.name = gallery_name_for(into, "roofline", which),
                       .caption = "Under the slope, memory bounds a problem, and under a flat roof "
                                  "arithmetic does. Far below both, it is too small to fill the "
                                  "device, or takes several passes.",
                       .x = {.title = "flops for each byte", .scale = SCALE_DECADES},
                       .y = {.title = "Gflop/s", .scale = SCALE_DECADES}};
    text_append(picture.title.text, sizeof picture.title.text,
                "Roofline: %.80s, with a copy at %.20s Gbytes/s", into->legends[which].text,
                text_of_rate(bandwidth).text);
    draw_rows(&picture, run);
    if (picture.point_count > 0)
        draw_roofs(&picture, run, bandwidth);
    gallery_add(into, &picture);
}
