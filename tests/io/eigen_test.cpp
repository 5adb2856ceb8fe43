#include "ego/io/eigen.hpp"
#include "ego/ops/linear.hpp"

#include "support/checks.hpp"

using namespace ego;
using namespace ego::testing;

TEST_CASE("Eigen and tensors see each other's memory, with any strides") {
  const Tensor<float> a = transpose(slice(randn({5, 8}), 1, 0, kEnd, 2)), b = randn({5});
  CHECK(distance(from_eigen(as_eigen(a).lazyProduct(as_eigen(b))), unsqueeze(matmul(a, b), 1)) < 1e-5);
  as_mutable_eigen(a)(3, 1) = 7;
  CHECK(a.at({3, 1}) == 7);

  Eigen::MatrixXd matrix = Eigen::MatrixXd::Zero(4, 3);
  auto block = matrix.block(1, 1, 3, 2);
  auto row = matrix.row(3);
  borrow(block).set({2, 0}, 5);
  CHECK(matrix(3, 1) == 5);
  CHECK(to_vector(borrow(row)) == std::vector<double>{0, 5, 0});
  CHECK_ERROR(as_eigen(zeros({1, 2, 3})), "as_eigen", "[1, 2, 3]");
}
