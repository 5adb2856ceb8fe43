// The target ego::compiled: every kernel, built once and always optimised.
#define EGO_BUILD_KERNELS
#include "ego/kernels.hpp"
