/* What each system gives the files beside this one. For lib/os alone. A call that fails returns
 * false or NULL, and leaves the cause in errno. */
#ifndef OS_SYSTEM_H
#define OS_SYSTEM_H

#include "base/error.h"
#include "os/file.h"
#include "os/process.h"
#include "os/thread.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A driver can hold a killed process for as long as its GPU takes to let go. */
#define LONGEST_DEATH_SECONDS 0.25

/* Drivers compile on these threads, and are written for a main thread's stack. */
enum { THREAD_STACK_BYTES = 8 << 20 };

static inline vkern_status fail_on(const char *action, const char *path) {
    return FAIL(VKERN_ERROR_FILE, "cannot %s %s: %s", action, path, strerror(errno));
}

/* os_read_file for a stream, which it closes. NULL is one that has just failed to open. */
vkern_status os_read_stream(FILE *file, const char *path, size_t limit, char **data, size_t *bytes);

typedef struct supply {
    os_filler *fill;
    const void *context;
} supply;

typedef struct block {
    const void *data;
    size_t bytes;
} block;

/* An os_filler whose context is a block. */
vkern_status write_block(const os_file *file, const void *context);

/* Closes the stream. NULL is one that has just failed to open. */
vkern_status write_stream(FILE *stream, const char *path, supply source, bool syncs);

/* For a program that has failed. */
static inline vkern_status discard_output(const char *program, short_text ending, char **output) {
    free(*output);
    *output = NULL;
    return FAIL(VKERN_ERROR_ARGUMENT, "%s ended with %s", program, ending.text);
}

/* One that no other call gives, in any process. */
short_text unique_name(void);

/* A path to the folder that holds `path`, for the caller to free. */
char *folder_of(const char *path);

typedef struct file_facts {
    os_path_kind kind;
    int64_t bytes;
    bool has_number; /* Windows numbers no device and no pipe. */
    uint64_t volume, number;
} file_facts;

static inline bool are_one_file(const file_facts *a, const file_facts *b) {
    return a->has_number && b->has_number && a->volume == b->volume && a->number == b->number;
}

/* The letters that may stand between a folder and a name. */
extern const char system_separators[];

/* These follow symbolic links. The caller frees the resolved path. */
bool system_examine(const char *path, file_facts *facts);
bool system_examine_stream(FILE *stream, file_facts *facts);
char *system_resolve(const char *path);
bool system_may_write(const char *path);

/* Streams are binary, and no child inherits them. */
typedef enum open_purpose { OPEN_TO_READ, OPEN_TO_WRITE, OPEN_TO_APPEND } open_purpose;
FILE *system_open(const char *path, open_purpose purpose);

/* A new file with the permissions of another, if that exists: a private file stays private. */
FILE *system_create_successor(const char *path, const char *predecessor);

/* Another stream that writes to the same open file. */
FILE *system_duplicate(FILE *stream);

/* Locks the file until the stream is closed. Many may look at once, but none while one owns, be it
 * a thread of this process: then the cause is EAGAIN. */
typedef enum lock_purpose { LOCK_TO_OWN, LOCK_TO_LOOK } lock_purpose;
bool system_try_lock(FILE *stream, lock_purpose purpose);

bool system_truncate(const char *path, int64_t bytes);
bool system_seek(FILE *stream, int64_t offset);
bool system_sync(FILE *stream);

/* Replaces `to` in one step. */
bool system_rename(const char *from, const char *to, bool syncs);

bool system_make_folder(const char *path);
void system_remove_empty_folder(const char *path);

typedef struct listed_file {
    const char *name;
    int64_t bytes, written; /* the later, the greater */
} listed_file;

/* Visits the regular files in a folder whose names begin so, if it can be read. */
void system_list_files(const char *folder, const char *name_prefix,
                       void (*visit)(const listed_file *file, void *context), void *context);

/* `wide` begins with its byte-order mark, and may be overwritten. `narrow` has three bytes for each
 * two, and *bytes becomes its length. */
bool system_from_utf16(char *wide, size_t *bytes, char *narrow);

unsigned system_process_id(void);

/* While it watches, a request to end the process first calls markers_withdraw. */
void system_watch_for_ending(bool watches);
void markers_withdraw(void);

/* NULL on failure, with the error set. */
os_function system_load_function(const char *library, const char *name);

/* What to try, up to a NULL, and what to say if all fail. */
extern const char *const system_vulkan_libraries[];
extern const char system_vulkan_advice[];

/* It must stay where it is until it is joined. */
typedef struct system_thread {
    void (*run)(void *argument);
    void *argument;
    os_thread_handle handle;
} system_thread;

bool system_start_thread(system_thread *thread);
void system_join_thread(system_thread *thread);

#endif
