#ifndef CHECK_H
#define CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <wavetap.h>

/* Ends the program unless the condition holds. Unlike assert, it also runs with NDEBUG. */
#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)

static inline void check(bool holds, const char *condition, const char *file, int line) {
  if (!holds) {
    (void)fprintf(stderr, "%s:%d: not true: %s\nwavetap's last error: %s\n", file, line, condition,
                  wavetap_last_error());
    abort();
  }
}

#endif
