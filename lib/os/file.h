/* Files and folders. Paths are UTF-8 on Windows too. */
#ifndef OS_FILE_H
#define OS_FILE_H

#include <stdio.h>
#include <vkern/base.h>

typedef enum os_path_kind {
    OS_PATH_MISSING,
    OS_PATH_FILE,
    OS_PATH_FOLDER,
    OS_PATH_OTHER
} os_path_kind;

/* A path that cannot be examined counts as OS_PATH_OTHER. */
os_path_kind os_path_kind_of(const char *path);

/* vkern's own folder among the user's data or caches, for the caller to free. NULL if the user
 * has no home. */
char *os_data_folder(void);
char *os_cache_folder(void);

vkern_status os_make_parent_folders(const char *path);

/* A new, empty folder that only this user can enter. The caller frees *path. */
vkern_status os_make_temporary_folder(char **path);

/* Removes a folder that holds only files. */
void os_remove_folder(const char *path);

/* Reads a file or a pipe of at most `limit` bytes. The caller frees *data, which ends with a zero
 * that *bytes does not count. */
vkern_status os_read_file(const char *path, size_t limit, char **data, size_t *bytes);

/* The same for a text file, which os_decode_text brings to UTF-8. */
vkern_status os_read_text(const char *path, size_t limit, char **text);

/* Drops a byte-order mark, and after one of UTF-16 converts to UTF-8. *text is on the heap, and may
 * be replaced. Zero bytes are refused. */
vkern_status os_decode_text(char **text, size_t bytes);

/* An open file. It borrows the path, for messages. */
typedef struct os_file {
    FILE *stream;
    const char *path;
} os_file;

/* Opens a regular file to be read in pieces, and gives its size. */
vkern_status os_open_file(const char *path, os_file *file, int64_t *bytes);
vkern_status os_read_at(const os_file *file, int64_t offset, void *data, size_t bytes);

/* Makes the file and its folders if need be, and holds a lock on it until it is closed. It waits so
 * long for another holder. All zeros if there is no lock to be had. */
os_file os_lock_file(const char *path, double patience_seconds);

/* A file that is all zeros is harmless. */
void os_close_file(const os_file *file);

/* A short text goes in one write, so what several processes append does not mix. If only a part
 * of it fits, none stays. */
vkern_status os_append_to_file(const char *path, const char *text);

/* False if it is to be read from some folder. On Windows, true of all that name a drive. */
bool os_path_is_rooted(const char *path);

/* Where the last name begins, after all folders. */
const char *os_path_name(const char *path);

/* For the caller to free; NULL without memory. */
char *os_absolute_path(const char *path);

bool os_same_file(const char *first, const char *second);

/* The same, or if neither exists yet, one name in one folder. */
bool os_same_place(const char *first, const char *second);

/* False for a pipe, which a look would drain. */
bool os_file_starts_with(const char *path, const char *prefix);

/* Readers see the old content or the new, never a part. Pipes and devices are simply written.
 * It first removes from the folder what killed processes left half-written. */
vkern_status os_replace_file(const char *path, const void *data, size_t bytes);

/* The same, with what `fill` passes to os_write. The content is on the disk before it takes the
 * name, so a power cut too leaves the old or the new. */
typedef vkern_status os_filler(const os_file *file, const void *context);
vkern_status os_replace_file_durably(const char *path, os_filler *fill, const void *context);
vkern_status os_write(const os_file *file, const void *data, size_t bytes);

/* Says beforehand whether os_replace_file is likely to succeed, and changes nothing. */
vkern_status os_check_replaceable(const char *path);

void os_remove_file(const char *path);

/* Makes a new file in place of any old one, with no temporary file. Readers may see a part, so it
 * is for content that they check. A failure leaves no file. */
vkern_status os_write_file(const char *path, const void *data, size_t bytes);

/* Deletes the least recently written files of a folder whose names match, until those that are
 * left hold at most `limit` bytes. */
void os_prune_folder(const char *folder, const char *name_prefix, int64_t limit);

#endif
