// Alone in its file, which is built with -march=native.
#include <Eigen/Core>

namespace ego::bench {

void eigen_gemm(Eigen::Index m, Eigen::Index n, Eigen::Index k, const float* a, const float* b, float* c) {
  using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  Eigen::Map<Matrix>(c, m, n).noalias() =
      Eigen::Map<const Matrix>(a, m, k) * Eigen::Map<const Matrix>(b, k, n);
}

}  // namespace ego::bench
