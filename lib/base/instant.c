#include "base/instant.h"

#include "base/text.h"
#include <string.h>

static bool skip(const char **at, const char *any_of) {
    const bool is_there = **at && strchr(any_of, **at);
    *at += is_there;
    return is_there;
}

static bool read_digits(const char **at, int count, int least, int most, int *value) {
    for (*value = 0; count > 0 && text_is_digit(**at); count--)
        *value = 10 * *value + (*(*at)++ - '0');
    return count == 0 && *value >= least && *value <= most;
}

/* With years that begin in March, the leap day comes last. */
static int64_t days_until(int year, int month) {
    const int64_t months = 12 * (int64_t)year + month - 3, years = months / 12;
    return 365 * years + years / 4 - years / 100 + years / 400 + (153 * (months % 12) + 2) / 5;
}

static bool read_date(const char **at, int64_t *days) {
    int year = 0, month = 1, day = 1;
    if (!read_digits(at, 4, 1, 9999, &year) ||
        (skip(at, "-") && !read_digits(at, 2, 1, 12, &month)))
        return false;
    *days = days_until(year, month);
    const int length = (int)(days_until(year, month + 1) - *days);
    if (skip(at, "-") ? !read_digits(at, 2, 1, length, &day) : **at != '\0')
        return false;
    *days += day - 1;
    return true;
}

static bool read_clock(const char **at, int64_t *microseconds) {
    int hour = 0, minute = 0, second = 0;
    if (!read_digits(at, 2, 0, 23, &hour) || (skip(at, ":") && !read_digits(at, 2, 0, 59, &minute)))
        return false;
    const bool has_seconds = skip(at, ":");
    if (has_seconds && !read_digits(at, 2, 0, 60, &second))
        return false;
    *microseconds = ((hour * 60 + minute) * 60 + second) * INT64_C(1000000);
    if (!has_seconds || !skip(at, ".,"))
        return true;
    const char *first = *at;
    for (int64_t worth = 100000; text_is_digit(**at); worth /= 10)
        *microseconds += worth * (*(*at)++ - '0');
    return *at > first;
}

static bool read_zone(const char **at, int *minutes_ahead) {
    const int sign = **at == '-' ? -1 : 1;
    int hours = 0, minutes = 0;
    if (skip(at, "Zz") || !skip(at, "+-"))
        return true;
    if (!read_digits(at, 2, 0, 23, &hours) ||
        ((skip(at, ":") || **at) && !read_digits(at, 2, 0, 59, &minutes)))
        return false;
    *minutes_ahead = sign * (60 * hours + minutes);
    return true;
}

int64_t instant_of(const char *text) {
    int64_t days = 0, microseconds = 0;
    int minutes_ahead = 0;
    if (!read_date(&text, &days) ||
        (skip(&text, "Tt ") &&
         !(read_clock(&text, &microseconds) && read_zone(&text, &minutes_ahead))) ||
        *text)
        return NO_INSTANT;
    return (days * 24 * 60 - minutes_ahead) * 60 * 1000000 + microseconds;
}
