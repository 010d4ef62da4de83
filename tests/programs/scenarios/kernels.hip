// The scenarios' kernels as a bare code object.
#include "kernels.h"
