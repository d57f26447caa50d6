/* Times in ISO 8601, against the C library's calendar. */
#include "base/instant.h"
#include "base/numbers.h"
#include "unit.h"
#include <time.h>

static void every_day_lies_where_the_calendar_has_it(void) {
    const int64_t epoch = instant_of("1970");
    for (time_t second = -3000000000; second < 15000000000; second += 86399) {
        char text[32];
        struct tm parts;
        strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&second, &parts));
        EXPECT(instant_of(text) - epoch == second * 1000000);
    }
}

static void one_time_has_many_spellings(void) {
    static const char *const spellings[] = {"2026-03",
                                            "2026-03-01",
                                            "2026-03-01 00:00:00",
                                            "2026-03-01t00:00z",
                                            "2026-03-01T05:30+05:30",
                                            "2026-03-01T05:30:00,0+0530",
                                            "2026-02-28T16:00:00.000000000-08"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        EXPECT(instant_of(spellings[i]) == instant_of("2026-03-01T00:00:00.000Z"));
    EXPECT(instant_of("2026-03-01T00:00:00.25Z") - instant_of("2026-03-01T00:00:00Z") == 250000);
}

static void what_is_no_time_is_refused(void) {
    static const char *const texts[] = {"",
                                        "yesterday",
                                        "now",
                                        "12:00",
                                        "1769860800",
                                        "01/02/2026",
                                        "2026-02-29",
                                        "2026-13-01",
                                        "2026-1-1",
                                        "2026-01-31T",
                                        "2026-01-31T25:00",
                                        "2026-01-31T12:00+",
                                        "2026-01-31T12:00 CET",
                                        "2026-01-31T12:00:00.Z",
                                        "2026-01-31T12:00Z+01"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        EXPECT(instant_of(texts[i]) == NO_INSTANT);
}

UNIT_MAIN(CASE(every_day_lies_where_the_calendar_has_it), CASE(one_time_has_many_spellings),
          CASE(what_is_no_time_is_refused))
