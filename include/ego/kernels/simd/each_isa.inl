// Includes the file named by EGO_KERNEL_BODY once per instruction set, each in its own namespace.

#ifdef EGO_KERNEL_BODIES

namespace ego::kernels::baseline {
#include EGO_KERNEL_BODY
}

#if defined(__x86_64__)

EGO_BEGIN_AVX2
namespace ego::kernels::avx2 {
#include EGO_KERNEL_BODY
}
EGO_END_TARGET

EGO_BEGIN_AVX512
namespace ego::kernels::avx512 {
#include EGO_KERNEL_BODY
}
EGO_END_TARGET

#endif
#endif

#undef EGO_KERNEL_BODY
