/* Running gnuplot, and vkbench plot. */
#include "bench/pictures/gallery.h"

#include "os/child.h"
#include "os/file.h"
#include "os/process.h"

char *picture_path(const char *folder, const picture *of, const char *ending) {
    return text_format("%s/%s.%s", folder, of->name.text, ending);
}

static vkern_status write_part(const char *folder, const picture *of, const char *ending,
                               long_text *content) {
    char *path = picture_path(folder, of, ending);
    vkern_status status = path ? os_make_parent_folders(path) : FAIL_HOST_MEMORY();
    if (status == VKERN_OK)
        status = long_text_write(content, path);
    long_text_release(content);
    free(path);
    return status;
}

static vkern_status write_sources(const char *folder, const picture *of, bool with_png) {
    /* An earlier picture must not pass for one of these data. */
    for (int is_png = 0; is_png < 2; is_png++) {
        char *stale = picture_path(folder, of, is_png ? "png" : "svg");
        if (stale)
            os_remove_file(stale);
        free(stale);
    }
    long_text text = {0};
    put(&text, "# x: %s\n# y: %s\n", of->x.title, of->y.title ? of->y.title : "a line's number");
    put_long_text(&text, &of->data);
    TRY(write_part(folder, of, "dat", &text));
    picture_put_script(of, with_png, &text);
    return write_part(folder, of, "gp", &text);
}

/* It runs in the folder, so that no script holds a path, and without the user's own settings. */
static vkern_status run_gnuplot(const char *program, const char *folder, const picture *of) {
    short_text script = of->name;
    text_append(script.text, sizeof script.text, ".gp");
    char *printed = NULL;
    size_t bytes = 0;
    const vkern_status status =
        os_read_program((const char *[]){program, "--default-settings", script.text, NULL}, folder,
                        MIB, &printed, &bytes);
    free(printed);
    return status;
}

vkern_status gallery_draw(const gallery *of, const char *folder, bool with_png, bool *is_drawn) {
    *is_drawn = false;
    for (size_t i = 0; i < of->pictures.count; i++)
        TRY(write_sources(folder, &of->pictures.items[i], with_png));
    const char *named = os_setting("GNUPLOT") ? os_setting("GNUPLOT") : "gnuplot";
    char *program =
        os_path_name(named) != named ? os_absolute_path(named) : text_format("%s", named);
    vkern_status status = program ? VKERN_OK : FAIL_HOST_MEMORY();
    for (size_t i = 0; i < of->pictures.count && status == VKERN_OK; i++) {
        status = run_gnuplot(program, folder, &of->pictures.items[i]);
        if (status != VKERN_OK && status != VKERN_ERROR_FILE)
            error_set("cannot draw %s: %s; 'vkbench plot' leaves its script to look at",
                      of->pictures.items[i].name.text, vkern_last_error());
    }
    free(program);
    *is_drawn = status == VKERN_OK;
    return status == VKERN_ERROR_FILE ? VKERN_OK : status;
}

void say_what_is_undrawn(const command *command, const char *folder) {
    command_say(command,
                "%s. Nothing is drawn, but each picture's data and script are in %s: run "
                "'gnuplot *.gp' there",
                vkern_last_error(), folder);
}

static int plot(const request *request, const run_set *runs) {
    const char *folder = option_of(request, OPTION_OUTPUT);
    gallery *gallery = NULL;
    bool is_drawn = false;
    vkern_status status = gallery_make(runs, &gallery);
    if (status == VKERN_OK && gallery->pictures.count == 0)
        status = FAIL(VKERN_ERROR_ARGUMENT, "these runs hold nothing to draw");
    if (status == VKERN_OK)
        status = gallery_draw(gallery, folder, true, &is_drawn);
    if (status == VKERN_OK && !is_drawn)
        say_what_is_undrawn(request->command, folder);
    for (size_t i = 0; status == VKERN_OK && i < gallery->pictures.count; i++)
        printf("%s/%s.%s\n", folder, gallery->pictures.items[i].name.text, is_drawn ? "png" : "gp");
    gallery_destroy(gallery);
    return status == VKERN_OK ? EXIT_DONE : command_fail(request->command);
}

int plot_runs(const request *request) {
    return with_runs(request, plot);
}
