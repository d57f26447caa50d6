/* Messages, tables and JSON. */
#include "cli/command.h"

#include "base/encoding.h"
#include "base/numbers.h"
#include "os/file.h"
#include <stdarg.h>
#include <stdio.h>

void command_say(const command *command, const char *format, ...) {
    char message[4 * ERROR_MESSAGE_BYTES], line[sizeof message + sizeof(short_text)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    text_make_printable(message);
    /* In one piece, since threads and ranks share the stream. MinGW's fprintf goes by bytes. */
    snprintf(line, sizeof line, "%s: %s\n", command->name, message);
    fputs(line, stderr);
}

int command_fail(const command *command) {
    command_say(command, "%s", vkern_last_error());
    return EXIT_FAILED;
}

int command_fail_usage(const command *command, const char *message) {
    command_say(command, "%s", message);
    fprintf(stderr, "Run '%s --help' for the options.\n", command->name);
    return EXIT_USAGE;
}

vkern_status command_write_json(const cJSON *document, const char *path) {
    char *printed = cJSON_Print(document);
    char *text = printed ? text_format("%s\n", printed) : NULL;
    cJSON_free(printed);
    if (!text)
        return FAIL_HOST_MEMORY();
    vkern_status status = VKERN_OK;
    if (strcmp(path, "-") == 0)
        fputs(text, stdout);
    else
        status = os_replace_file(path, text, strlen(text));
    free(text);
    return status;
}

int problem_column_width(const workload *work) {
    size_t width = strlen("problem");
    for (size_t i = 0; i < work->list.count; i++)
        width = MAX(width, strlen(problem_print(work->list.items[i].problem).text));
    return (int)width;
}
