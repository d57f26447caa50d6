/* What lib/os promises on every system. Each case runs in an empty folder. */
#include "base/error.h"
#include "os/child.h"
#include "os/file.h"
#include "os/marker.h"
#include "os/process.h"
#include "os/system.h"
#include "os/thread.h"
#include "tests/c/unit.h"
#include <math.h>
#include <signal.h>
#include <string.h>

#define FOREIGN "żółć 世界 🙂"

static const char *own_program;

static bool holds(const char *path, const char *expected) {
    char *data = NULL;
    size_t bytes = 0;
    EXPECT_OK(os_read_file(path, 100, &data, &bytes));
    const bool is_equal = bytes == strlen(expected) && strcmp(data, expected) == 0;
    free(data);
    return is_equal;
}

static vkern_status write_text(const os_file *file, const void *text) {
    return os_write(file, text, strlen(text));
}

static vkern_status write_and_fail(const os_file *file, const void *text) {
    TRY(write_text(file, text));
    return VKERN_ERROR_CANCELLED;
}

static void try_file_at(const char *path) {
    EXPECT(os_path_kind_of(path) == OS_PATH_MISSING && os_check_replaceable(path) != VKERN_OK);
    EXPECT_OK(os_make_parent_folders(path));
    EXPECT_OK(os_check_replaceable(path));
    EXPECT_OK(os_replace_file(path, "old", 3));
    EXPECT_OK(os_replace_file_durably(path, write_text, "a\r\nb\n\x1a"));
    EXPECT(os_replace_file_durably(path, write_and_fail, "half") == VKERN_ERROR_CANCELLED);
    EXPECT_OK(os_append_to_file(path, "c\n"));
    EXPECT(holds(path, "a\r\nb\n\x1a"
                       "c\n"));
    os_file file;
    int64_t bytes = 0;
    char letter = 0;
    EXPECT_OK(os_open_file(path, &file, &bytes));
    EXPECT_OK(os_read_at(&file, 3, &letter, 1));
    EXPECT(bytes == 8 && letter == 'b' && os_read_at(&file, 1LL << 32, &letter, 1) != VKERN_OK);
    os_close_file(&file);
    char *absolute = os_absolute_path(path);
    EXPECT(os_path_is_rooted(absolute) && !os_path_is_rooted(path) && os_same_file(absolute, path));
    EXPECT(strcmp(os_path_name(absolute), FOREIGN ".txt") == 0);
    free(absolute);
    os_remove_file(path);
    EXPECT(os_path_kind_of(path) == OS_PATH_MISSING);
}

static void files_keep_their_bytes_under_any_name(void) {
    try_file_at(FOREIGN "/inner/" FOREIGN ".txt");
    char *long_path = text_format("%0150d/%0150d/" FOREIGN ".txt", 1, 2);
    try_file_at(long_path);
    free(long_path);
    EXPECT(os_same_place("new", FOREIGN "/../new") && !os_same_place("new", FOREIGN "/new"));
    EXPECT_OK(os_replace_file("plain", "", 0));
    EXPECT(os_make_parent_folders("plain/inner/file") == VKERN_ERROR_FILE);
}

static void folders_are_pruned_and_removed(void) {
    char *folder = NULL, *paths[3];
    EXPECT_OK(os_make_temporary_folder(&folder));
    for (int i = 0; i < 3; i++) {
        paths[i] = text_format("%s/%s%d", folder, i < 2 ? FOREIGN : "other", i);
        EXPECT_OK(os_replace_file(paths[i], "12345", 5));
    }
    os_prune_folder(folder, FOREIGN, 4096);
    EXPECT(os_path_kind_of(paths[0]) != os_path_kind_of(paths[1]) && holds(paths[2], "12345"));
    os_remove_folder(folder);
    EXPECT(os_path_kind_of(folder) == OS_PATH_MISSING);
    for (int i = 0; i < 3; i++)
        free(paths[i]);
    free(folder);
}

static bool reads_as(const char *expected, const char *saved, size_t bytes) {
    char *text = NULL;
    EXPECT_OK(os_replace_file("text", saved, bytes));
    const vkern_status status = os_read_text("text", 100, &text);
    const bool agrees = status == VKERN_OK ? strcmp(text, expected) == 0
                                           : *expected && strstr(vkern_last_error(), expected);
    free(text);
    return agrees;
}

#define READS_AS(expected, saved) EXPECT(reads_as(expected, saved, sizeof(saved) - 1))

static void text_is_read_as_editors_save_it(void) {
    READS_AS("世🙂\r\n", "\xef\xbb\xbf世🙂\r\n");
    READS_AS("世🙂\r\n", "\xff\xfe\x16\x4e\x3d\xd8\x42\xde\r\0\n\0");
    READS_AS("世🙂\r\n", "\xfe\xff\x4e\x16\xd8\x3d\xde\x42\0\r\0\n");
    READS_AS("", "\xff\xfe");
    READS_AS("cannot convert its UTF-16", "\xff\xfe\x3d\xd8\n\0");
    READS_AS("cannot convert its UTF-16", "\xff\xfe\n\0\n");
    READS_AS("zero bytes", "\xff\xfe\0\0\n\0");
}

static void the_environment_is_utf8(void) {
    const char *value = os_setting("OS_CALLS_FOREIGN");
    EXPECT(os_environment("OS_CALLS_UNSET") == NULL);
    EXPECT(value && strcmp(value, FOREIGN) == 0);
}

static void count_up(void *total, size_t index) {
    static os_mutex lock = OS_MUTEX_INIT;
    (void)index;
    for (int i = 0; i < 10000; i++) {
        os_lock(&lock);
        ++*(int *)total;
        os_unlock(&lock);
    }
}

static void threads_take_turns(void) {
    int total = 0;
    os_all_at_once(8, count_up, &total);
    EXPECT(total == 80000);
}

static void arguments_reach_a_program_unchanged(void) {
    char *printed = NULL;
    size_t bytes = 0;
    const char *echo[] = {own_program, "--echo", FOREIGN, "", "a\\\"b \"", "c\\d\\", "*", NULL};
    EXPECT_OK(os_read_program(echo, ".", 100, &printed, &bytes));
    EXPECT(strcmp(printed, FOREIGN "\n\na\\\"b \"\nc\\d\\\n*\n") == 0);
    free(printed);
    EXPECT(os_read_program((const char *[]){own_program, "--fail", NULL}, NULL, 100, &printed,
                           &bytes) == VKERN_ERROR_ARGUMENT);
    EXPECT(strstr(vkern_last_error(), "ended with exit status 3"));
    EXPECT(os_read_program((const char *[]){"vkern-has-no-such-program", NULL}, NULL, 100, &printed,
                           &bytes) == VKERN_ERROR_FILE);
}

enum { MESSAGE_WORDS = 1 << 18 };
static uint32_t message[MESSAGE_WORDS];

static bool move_message(int channel, os_direction direction, double wait_seconds) {
    for (ptrdiff_t done = 0, moved; done < (ptrdiff_t)sizeof message; done += moved) {
        moved = os_channel_move(channel, direction, (char *)message + done, sizeof message - done,
                                wait_seconds);
        if (moved < 0)
            return false;
    }
    return true;
}

static vkern_status write_and_hang(const os_file *file, const void *channel) {
    TRY(write_text(file, "half"));
    fflush(file->stream);
    move_message(*(const int *)channel, OS_SEND, INFINITY);
    for (;;)
        os_sleep(0.1);
}

/* Sends back what it gets, unless the first word tells it to crash or to hang, or to do so while
 * it writes a file. It may also be told to place markers, and to be asked to end. */
static int serve(void) {
    int channel = 0;
    EXPECT(os_become_child("os_calls", &channel));
    while (move_message(channel, OS_RECEIVE, INFINITY)) {
        if (message[0] == 'c')
            __builtin_trap();
        if (message[0] == 'w')
            os_replace_file_durably("first", write_and_hang, &channel);
        if (message[0] == 'm') {
            os_marker *marker = NULL;
            EXPECT_OK(os_marker_place("marker-", "overdue", 0, &marker));
            EXPECT_OK(os_marker_place("marker-", "in time", INFINITY, &marker));
            raise(SIGTERM);
        }
        while (message[0] == 'h')
            os_sleep(0.1);
        move_message(channel, OS_SEND, INFINITY);
    }
    return 0;
}

static os_child child_told(uint32_t first_word) {
    os_child child;
    EXPECT_OK(os_spawn_self("os_calls", "--serve", &child));
    for (uint32_t i = 0; i < MESSAGE_WORDS; i++)
        message[i] = first_word + i;
    EXPECT(move_message(child.channel, OS_SEND, 0.001)); /* Many of the waits run out. */
    memset(message, 0, sizeof message);
    return child;
}

static void a_channel_loses_nothing(void) {
    os_child child = child_told(0);
    EXPECT(move_message(child.channel, OS_RECEIVE, 0.001));
    for (uint32_t i = 0; i < MESSAGE_WORDS; i++)
        EXPECT(message[i] == i);
    EXPECT(strcmp(os_end_child(&child, 60).text, "exit status 0") == 0);
}

static void a_child_may_crash_or_hang(void) {
    os_child child = child_told('c');
    EXPECT(!move_message(child.channel, OS_RECEIVE, INFINITY));
    const short_text ending = os_end_child(&child, 60);
    EXPECT(strstr(ending.text, "signal ") || strstr(ending.text, "exception 0xC000001D"));
    child = child_told('h');
    EXPECT(os_channel_move(child.channel, OS_RECEIVE, message, 1, 0.05) == 0);
    os_end_child(&child, 0);
}

static void count_file(const listed_file *file, void *count) {
    (void)file;
    ++*(int *)count;
}

static int count_files(void) {
    int count = 0;
    system_list_files(".", "", count_file, &count);
    return count;
}

static void a_save_removes_only_what_a_dead_writer_left(void) {
    static const char *const others[] = {"first.2026-01-31.tmp", ".vkern-notes.tmp"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        EXPECT_OK(os_replace_file(others[i], "mine", 4));
    os_child child = child_told('w');
    EXPECT(move_message(child.channel, OS_RECEIVE, INFINITY));
    EXPECT_OK(os_replace_file("second", "whole", 5));
    EXPECT(count_files() == 4);
    os_end_child(&child, 0);
    EXPECT_OK(os_replace_file("second", "whole", 5));
    EXPECT(count_files() == 3 && holds("second", "whole"));
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        EXPECT(holds(others[i], "mine"));
        os_remove_file(others[i]);
    }
}

static vkern_status note_marker(const char *text, void *seen) {
    text_append(seen, sizeof(short_text), "%s;", text);
    return VKERN_OK;
}

static void a_marker_outlasts_a_request_to_end_only_if_it_is_overdue(void) {
    os_marker *own = NULL;
    EXPECT_OK(os_marker_place("marker-", "alive", 0, &own));
    os_child child = child_told('m');
    EXPECT(!move_message(child.channel, OS_RECEIVE, INFINITY));
    os_end_child(&child, 60);
    short_text seen = {""};
    EXPECT_OK(os_markers_collect("marker-", note_marker, seen.text));
    os_marker_remove(own);
    EXPECT(strstr(seen.text, "overdue") && !strstr(seen.text, "alive") && count_files() == 0);
#ifndef _WIN32 /* There, a raised signal is no event of the console. */
    EXPECT(!strstr(seen.text, "in time") && signal(SIGTERM, SIG_DFL) == SIG_DFL);
#endif
}

/* The child shares the standard output, whose reader so waits until both are gone. */
static void a_child_dies_with_its_parent(void) {
    child_told('h');
}

int main(int argc, char **argv) {
    static const unit_case cases[] = {
        CASE(files_keep_their_bytes_under_any_name),
        CASE(folders_are_pruned_and_removed),
        CASE(text_is_read_as_editors_save_it),
        CASE(the_environment_is_utf8),
        CASE(threads_take_turns),
        CASE(arguments_reach_a_program_unchanged),
        CASE(a_channel_loses_nothing),
        CASE(a_child_may_crash_or_hang),
        CASE(a_save_removes_only_what_a_dead_writer_left),
        CASE(a_marker_outlasts_a_request_to_end_only_if_it_is_overdue),
        CASE(a_child_dies_with_its_parent)};
    EXPECT_OK(os_start_command(&argc, &argv));
    EXPECT(argc > 1);
    own_program = argv[0];
    if (strcmp(argv[1], "--serve") == 0)
        return serve();
    for (int i = 2; strcmp(argv[1], "--echo") == 0 && i < argc; i++)
        puts(argv[i]);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            printf("passed %s\n", cases[i].name);
        }
    return strcmp(argv[1], "--fail") == 0 ? 3 : 0;
}
