#include "os/process.h"
#include "os/system.h"
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

bool system_make_folder(const char *path) {
    return mkdir(path, 0777) == 0;
}

vkern_status os_make_temporary_folder(char **path) {
    const char *parent = os_setting("TMPDIR") ? os_setting("TMPDIR") : "/tmp";
    *path = text_format("%s/vkern-XXXXXX", parent);
    if (!*path)
        return FAIL_HOST_MEMORY();
    if (mkdtemp(*path))
        return VKERN_OK;
    const vkern_status status = fail_on("create a folder in", parent);
    free(*path);
    *path = NULL;
    return status;
}

void system_remove_empty_folder(const char *path) {
    rmdir(path);
}

void system_list_files(const char *folder, const char *name_prefix,
                       void (*visit)(const listed_file *file, void *context), void *context) {
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct stat facts;
        if (strncmp(entry->d_name, name_prefix, strlen(name_prefix)) == 0 &&
            fstatat(dirfd(listing), entry->d_name, &facts, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(facts.st_mode))
            visit(&(listed_file){entry->d_name, facts.st_size, facts.st_mtime}, context);
    }
    closedir(listing);
}
