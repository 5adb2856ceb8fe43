#include <cstdint>
#include <vector>

#include "ego/tensor.hpp"

#include "support/checks.hpp"

namespace ego::testing {
namespace {

using Floats = std::vector<float>;

TEST_CASE("tensor: creation") {
  CHECK(to_vector(full({2}, 1.5)) == Floats{1.5, 1.5});
  CHECK(to_vector(eye(2)) == Floats{1, 0, 0, 1});
  CHECK(to_vector(linspace(1, 2, 3)) == Floats{1, 1.5, 2});
  CHECK(to_vector(arange<float>(5, 0, -2)) == Floats{5, 3, 1});
  CHECK(to_vector(cast<float>(tensor<std::int16_t>({2}, {-300, 7}))) == Floats{-300, 7});
  CHECK(ones_like(transpose(zeros({2, 3}))).strides() == Strides{1, 3});
  Rng rng(1);
  for (const Index value : to_vector(randint(-2, 1, {30}, rng))) CHECK((value >= -2 && value < 1));
}

TEST_CASE("tensor: the caller's data is copied, unless it is borrowed") {
  Floats data{1, 2, 3};
  const Tensor<float> copied = tensor({3}, data), borrowed = borrow(data.data(), {3});
  data[0] = 9;
  CHECK(copied.at({0}) == 1);
  CHECK(borrowed.at({0}) == 9);

  auto owner = std::make_shared<float>(4.F);
  const std::weak_ptr<float> alive = owner;
  AnyTensor view = AnyTensor::borrow(DType::f32, owner.get(), {}, {}, owner).view({2}, {0});
  owner = nullptr;
  CHECK_FALSE(alive.expired());
  view = {};
  CHECK(alive.expired());
}

TEST_CASE("tensor: views share memory, and keep it alive") {
  Tensor<float> x = reshape(arange<float>(6), {2, 3});
  const Tensor<float> column = select(x, 1, -1), copy = clone(x);
  assign(column, 0);
  CHECK(to_vector(x) == Floats{0, 1, 0, 3, 4, 0});
  CHECK(copy.at({1, 2}) == 5);
  CHECK(reshape(slice(x, 1, 0, 2), {2, 1, 2}).shares_memory_with(x));
  CHECK_FALSE(flatten(transpose(x)).shares_memory_with(x));

  assign(slice(flatten(x), 0, 1), slice(flatten(x), 0, 0, -1));  // overlapping
  CHECK(to_vector(x) == Floats{0, 0, 1, 0, 3, 4});
  x = {};
  CHECK(to_vector(column) == Floats{1, 4});
}

TEST_CASE("tensor: reshape keeps row-major order for any view") {
  Rng rng(2);
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<Index> sizes{1, 2, 3, 4}, order{0, 1, 2, 3};
    rng.shuffle(sizes);
    rng.shuffle(order);
    Tensor<Index> x = reshape(arange(24), {sizes.data(), sizes.data() + 4});
    x = slice(permute(x, {order.data(), order.data() + 4}), rng.below(4), 0, kEnd, 1 + rng.below(2));
    Index first = 1 + rng.below(6);
    while (x.numel() % first != 0) --first;
    CHECK(to_vector(reshape(x, {first, 1, -1})) == to_vector(x));
    CHECK(distance(raw::contiguous(AnyTensor(x)), x) == 0);
  }
}

TEST_CASE("tensor: misuse throws, and names the op and the shapes") {
  const Tensor<float> x = zeros({2, 3});
  CHECK_ERROR(reshape(x, {4, -1}), "ego::reshape", "[2, 3]", "[4, -1]");
  CHECK_ERROR(permute(x, {0, 0}), "ego::permute", "[2, 3]");
  CHECK_ERROR(transpose(x, 0, 2), "ego::transpose", "axis 2", "[2, 3]");
  CHECK_ERROR(squeeze(x, 0), "ego::squeeze", "[2, 3]");
  CHECK_ERROR(narrow(x, 1, 2, 2), "ego::narrow", "[2, 3]");
  CHECK_ERROR(select(x, 0, 2), "ego::select", "index 2", "[2, 3]");
  CHECK_ERROR(expand(x, {2, 4}), "ego::expand", "[2, 3]", "[2, 4]");
  CHECK_ERROR(split(x, {1}), "ego::split", "[2, 3]");
  CHECK_ERROR(chunk(x, 2, 1), "ego::chunk", "[2, 3]");
  CHECK_ERROR(x.item(), "ego::item", "[2, 3]");
  CHECK_ERROR(x.at({0, 3}), "[0, 3]", "[2, 3]");
  CHECK_ERROR(x.as<double>(), "F32", "F64");
  CHECK_ERROR(tensor({2}, {1, 2, 3}), "ego::tensor", "3 values", "[2]");
  CHECK_ERROR(assign(expand(x, {2, 2, 3}), 1), "ego::assign", "broadcast");
  CHECK_ERROR(arange(0, 1, 0), "ego::arange");
  CHECK_ERROR(Tensor<float>().shape(), "undefined");
  CHECK_ERROR(zeros({-1}), "negative");
  CHECK_ERROR(zeros({1, 1, 1, 1, 1, 1, 1, 1, 1}), "at most 8");
  CHECK_ERROR(zeros({Index{1} << 40, Index{1} << 40}), "too large");
  CHECK_ERROR(zeros({Index{1} << 50}), "out of memory");
}

TEST_CASE("tensor: printing") {
  CHECK(text(leaf(tensor({2, 2}, {1, -2.5, 30, 0}))) ==
        "F32 [2, 2], requires grad\n[[ 1.0000, -2.5000],\n [30.0000,  0.0000]]");
  CHECK(text(arange(1000)) == "I64 [1000]\n[  0,   1,   2, ..., 997, 998, 999]");
  CHECK(text(full({}, 1e-5)) == "F32 []: 1.0000e-05");
  CHECK(text(tensor<bool>({2}, {true, false})) == "BOOL [2]\n[ true, false]");
  CHECK(text(zeros({2, 0})) == "F32 [2, 0]\n[]");
  CHECK(text(Tensor<float>()) == "undefined tensor");
}

TEST_CASE("weight: packed once for each layout, and again after a write") {
  const Tensor<float> values = zeros({4, 3});
  const Weight weight(values);
  int packs = 0;
  const auto pack = [&] { return full({}, static_cast<float>(++packs)); };
  CHECK(weight.packed(0, pack).item() == 1);
  CHECK(weight.packed(1, pack).item() == 2);
  CHECK(weight.rows(1, 2).packed(0, pack).item() == 3);
  CHECK(weight.rows(1, 2).packed(0, pack).item() == 3);
  CHECK(weight.packed(0, pack).item() == 1);
  assign(select(values, 0, 3), 1);
  CHECK(weight.packed(0, pack).item() == 4);
}

}  // namespace
}  // namespace ego::testing
