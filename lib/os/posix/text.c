/* Where GNU libiconv's header lies beside Vulkan's, as in a conda prefix, this keeps the system's
 * names. */
#define LIBICONV_PLUG

#include "os/system.h"
#include <iconv.h>

bool system_from_utf16(char *wide, size_t *bytes, char *narrow) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return false;
    char *end = narrow;
    size_t room = *bytes / 2 * 3;
    const bool is_whole = iconv(converter, &wide, bytes, &end, &room) != (size_t)-1;
    iconv_close(converter);
    *bytes = (size_t)(end - narrow);
    return is_whole;
}
