/* What ThreadSanitizer must know of the driver, which is not instrumented. */
#include "fault.h"

#include <sys/types.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
typedef void *mapper(void *address, size_t bytes, int access, int flags, int file, off_t offset);
SHARED mapper mmap, mmap64, __interceptor_mmap;
SHARED const char *__tsan_default_suppressions(void);

/* It would see the driver's memory, and only some of its locks. LLVM calls into libgcc. */
const char *__tsan_default_suppressions(void) {
    return "called_from_lib:libvulkan_lvp.so\n"
           "called_from_lib:libLLVM\n"
           "called_from_lib:libgcc_s.so";
}

/* It must still hear of the driver's mappings, to forget what was at their addresses before. So
 * they are made from here, and not by a jump. */
void *mmap(void *address, size_t bytes, int access, int flags, int file, off_t offset) {
    void *volatile mapped = __interceptor_mmap(address, bytes, access, flags, file, offset);
    return mapped;
}

void *mmap64(void *address, size_t bytes, int access, int flags, int file, off_t offset) {
    return mmap(address, bytes, access, flags, file, offset);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
