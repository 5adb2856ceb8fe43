find_package(benchmark REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)

add_executable(ego-bench kernels.cpp peak.cpp eigen_gemm.cpp)
target_include_directories(ego-bench PRIVATE .)
target_link_libraries(ego-bench PRIVATE ego::compiled benchmark::benchmark Eigen3::Eigen)
# Eigen at its best. GCC warns about the undefined operands inside its own AVX-512 intrinsics.
set_source_files_properties(eigen_gemm.cpp PROPERTIES COMPILE_OPTIONS
                            "-O3;-march=native;$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>")

add_executable(ego-bench-streams streams.cpp)
target_link_libraries(ego-bench-streams PRIVATE ego::compiled benchmark::benchmark)
