// Like `script.hip`, for what HIP hides.
#include "raw.h"

int main(int count, char **arguments) {
  Script({arguments + 1, arguments + count}, raw_words()).run();
}
