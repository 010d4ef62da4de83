// How the programs that use AMD's libraries fail.
#pragma once
#include <cstdio>
#include <cstdlib>

// Ends the program with status 1 unless the condition holds.
#define REQUIRE(condition)                                                                         \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      std::fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);                 \
      std::exit(1);                                                                                \
    }                                                                                              \
  } while (false)

// For a call that returns a status. HIP, OpenCL and all of AMD's libraries give 0 for success.
#define SUCCEEDS(call) REQUIRE((call) == 0)
