/* What a path names, and its parts. */
#include "os/system.h"

os_path_kind os_path_kind_of(const char *path) {
    file_facts facts;
    if (system_examine(path, &facts))
        return facts.kind;
    return errno == ENOENT || errno == ENOTDIR ? OS_PATH_MISSING : OS_PATH_OTHER;
}

const char *os_path_name(const char *path) {
    for (const char *separator; (separator = strpbrk(path, system_separators));)
        path = separator + 1;
    return path;
}

char *folder_of(const char *path) {
    return text_format("%.*s.", (int)(os_path_name(path) - path), path);
}

bool os_same_file(const char *first, const char *second) {
    file_facts a, b;
    return system_examine(first, &a) && system_examine(second, &b) && are_one_file(&a, &b);
}

bool os_same_place(const char *first, const char *second) {
    if (os_path_kind_of(first) != OS_PATH_MISSING || os_path_kind_of(second) != OS_PATH_MISSING)
        return os_same_file(first, second);
    if (strcmp(first, second) == 0)
        return true;
    if (strcmp(os_path_name(first), os_path_name(second)) != 0)
        return false;
    char *a = folder_of(first), *b = folder_of(second);
    const bool is_same = a && b && os_same_file(a, b);
    free(a);
    free(b);
    return is_same;
}
