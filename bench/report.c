/* vkbench report: one page that needs no other file. */
#include "bench/compare/compare.h"
#include "bench/pictures/gallery.h"
#include "os/file.h"

#define LARGEST_PICTURE_BYTES (256 * MIB)

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\""
    " content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">\n"
    "<style>\n"
    "body { font: 15px/1.5 system-ui, sans-serif; color: #1a1a1a; background: white;\n"
    "       max-width: 1200px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }\n"
    "h2 { margin-top: 2em; border-bottom: 1px solid #ccc }\n"
    "nav a { margin-right: 1.5em; color: #0072b2 }\n"
    "figure { margin: 2em 0 } img { max-width: 100%; height: auto } figcaption { color: #555 }\n"
    ".sheet { overflow-x: auto; margin: 1em 0 }\n"
    "table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }\n"
    "th, td { padding: 2px 8px; text-align: right; white-space: nowrap }\n"
    "th { border-bottom: 1px solid #999 } tr:nth-child(even) { background: #f4f4f4 }\n"
    ".words { text-align: left }\n"
    "</style>\n";

static void print_overview(printer *to, const gallery *gallery, const cJSON *comparison) {
    const run_set *runs = gallery->runs;
    put(&to->out, "%s<title>vkbench: ", head);
    put_escaped(&to->out, IN_HTML, runs->of[0].device);
    put(&to->out, "</title>\n</head>\n<body>\n<h1>vkbench: ");
    put_escaped(&to->out, IN_HTML, runs->of[0].device);
    put(&to->out,
        "</h1>\n<nav><a href=\"#pictures\">Pictures</a>%s<a href=\"#runs\">Every row</a></nav>\n",
        comparison ? "<a href=\"#ratios\">Ratios</a>" : "");
    sheet sheet = {.columns = {{"in the pictures", -1},
                               {"read from", -1},
                               {"library", -1},
                               {"device", -1},
                               {"driver", -1},
                               {"date", -1},
                               {"rows", 1}}};
    for (size_t i = 0; i < runs->count; i++) {
        const run *run = &runs->of[i];
        sheet_add(&sheet, "%s", gallery->legends[i].text);
        sheet_add(&sheet, "%s", run->origin);
        sheet_add(&sheet, "%s %s", run->library, run->version);
        sheet_add(&sheet, "%s", run->device);
        sheet_add(&sheet, "%s", run->driver);
        sheet_add(&sheet, "%s", run->date);
        sheet_add(&sheet, "%zu",
                  run->rows.count + (size_t)cJSON_GetArraySize(json_at(run->document, "accuracy")));
    }
    print_sheet(to, &sheet);
    print_paragraph(to,
                    "A time is the median of its samples, and the spread is the distance between "
                    "their quartiles. Gbytes are 10^9 bytes: each input read once, and each "
                    "output written once.");
}

/* As an image, a picture can run nothing, and its names cannot clash with another's. */
static vkern_status print_picture(printer *to, const picture *picture, const char *folder) {
    char *path = picture_path(folder, picture, "svg"), *svg = NULL;
    size_t bytes = 0;
    const vkern_status status =
        path ? os_read_file(path, LARGEST_PICTURE_BYTES, &svg, &bytes) : FAIL_HOST_MEMORY();
    free(path);
    TRY(status);
    put(&to->out, "<figure><img alt=\"");
    put_escaped(&to->out, IN_HTML, picture->title.text);
    put(&to->out, "\" src=\"data:image/svg+xml;base64,");
    put_base64(&to->out, svg, bytes);
    put(&to->out, "\">\n<figcaption>%s</figcaption></figure>\n", picture->caption);
    free(svg);
    return VKERN_OK;
}

static vkern_status leave_sources(printer *to, const request *request, const gallery *gallery) {
    char *folder = text_format("%s.pictures", option_of(request, OPTION_OUTPUT));
    bool is_drawn = false;
    const vkern_status status =
        folder ? gallery_draw(gallery, folder, true, &is_drawn) : FAIL_HOST_MEMORY();
    if (status == VKERN_OK) {
        say_what_is_undrawn(request->command, folder);
        print_paragraph(to,
                        "There are no pictures, because gnuplot could not be run. Their data "
                        "and scripts are in %s.",
                        folder);
    }
    free(folder);
    return status;
}

static vkern_status print_pictures(printer *to, const request *request, const gallery *gallery) {
    put(&to->out, "<h2 id=\"pictures\">Pictures</h2>\n");
    char *folder = NULL;
    TRY(os_make_temporary_folder(&folder));
    bool is_drawn = false;
    vkern_status status = gallery_draw(gallery, folder, false, &is_drawn);
    for (size_t i = 0; is_drawn && status == VKERN_OK && i < gallery->pictures.count; i++)
        status = print_picture(to, &gallery->pictures.items[i], folder);
    os_remove_folder(folder);
    free(folder);
    return status == VKERN_OK && !is_drawn ? leave_sources(to, request, gallery) : status;
}

static vkern_status print_page(printer *to, const request *request, const gallery *gallery,
                               const cJSON *comparison) {
    print_overview(to, gallery, comparison);
    TRY(print_pictures(to, request, gallery));
    if (comparison) {
        put(&to->out, "<div id=\"ratios\"></div>\n");
        comparison_print(to, comparison);
    }
    put(&to->out, "<div id=\"runs\"></div>\n");
    for (size_t i = 0; i < gallery->runs->count; i++)
        run_print(to, &gallery->runs->of[i]);
    put(&to->out, "</body>\n</html>\n");
    return long_text_write(&to->out, option_of(request, OPTION_OUTPUT));
}

static int report(const request *request, const run_set *runs) {
    const char *path = option_of(request, OPTION_OUTPUT);
    const run *base = base_of(runs);
    printer page = {.language = IN_HTML};
    gallery *gallery = NULL;
    cJSON *comparison = NULL;
    vkern_status status = strcmp(path, "-") == 0 ? VKERN_OK : os_check_replaceable(path);
    if (status == VKERN_OK)
        status = gallery_make(runs, &gallery);
    if (status == VKERN_OK && base)
        status = comparison_make(runs, base, request->threshold, &comparison);
    if (status == VKERN_OK)
        status = print_page(&page, request, gallery, comparison);
    long_text_release(&page.out);
    cJSON_Delete(comparison);
    gallery_destroy(gallery);
    return status == VKERN_OK ? EXIT_DONE : command_fail(request->command);
}

int report_runs(const request *request) {
    return with_runs(request, report);
}
