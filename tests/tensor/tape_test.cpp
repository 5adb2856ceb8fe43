#include <thread>
#include <vector>

#include <pthread.h>

#include "ego/ops/reduce.hpp"

#include "support/checks.hpp"

namespace ego::testing {
namespace {

using Floats = std::vector<float>;

/// An op as a user would add it.
Tensor<float> cube(const Tensor<float>& x) {
  Tensor<float> y = empty_like(x);
  for_each_value("cube", [](float v) { return v * v * v; }, y, x);
  if (needs_grad(x)) {
    record("cube", y, {x}, [input = Saved(x)](const Tensor<float>& dy, Grads<float>& grads) {
      grads.add(0, 3 * dy * square(input.get()));
    });
  }
  return y;
}

void run_on_small_stack(std::function<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  REQUIRE(pthread_attr_setstacksize(&attributes, std::size_t{256} << 10) == 0);
  const auto start = [](void* erased) -> void* {
    (*static_cast<std::function<void()>*>(erased))();
    return nullptr;
  };
  pthread_t thread{};
  REQUIRE(pthread_create(&thread, &attributes, start, &work) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST_CASE("tape: gradients add up over paths and passes, until they are dropped") {
  const Tensor<float> x = leaf(tensor({2}, {1, 2})), shared = x * x;
  sum(shared * x + shared).backward();
  CHECK(to_vector(x.grad()) == Floats{5, 16});
  sum(x).backward();
  CHECK(to_vector(x.grad()) == Floats{6, 17});
  x.zero_grad();
  CHECK_FALSE(x.grad().defined());
}

TEST_CASE("tape: a leaf's gradient is its own, and laid out like it") {
  const Tensor<float> a = leaf(transpose(zeros({2, 3}))), b = leaf(zeros({3, 2})), upstream = ones({3, 2});
  (a + b).backward(upstream);
  CHECK(a.grad().strides() == a.strides());
  CHECK_FALSE(b.grad().shares_memory_with(upstream));
  CHECK_FALSE(b.grad().shares_memory_with(a.grad()));
}

TEST_CASE("tape: backward frees what was saved, and refuses a second pass") {
  const Tensor<float> x = leaf(ones({3})), factor = full({3}, 2), loss = sum(x * factor);
  CHECK_FALSE(factor.is_exclusive());
  loss.backward();
  CHECK(factor.is_exclusive());
  CHECK_ERROR(loss.backward(), "already freed", "sum");
  CHECK(to_vector(x.grad()) == Floats{2, 2, 2});
}

TEST_CASE("tape: unused, detached and frozen tensors get no gradient") {
  const Tensor<float> used = leaf(ones({})), skipped = leaf(ones({})), frozen = leaf(ones({}));
  frozen.set_requires_grad(false);
  const Tensor<float> branch = exp(used * skipped);
  const Profile profile;
  (used * frozen * branch.detach()).backward();
  CHECK(used.grad().item() == branch.item());
  CHECK_FALSE(skipped.grad().defined());
  CHECK_FALSE(frozen.grad().defined());
  for (const Profile::Row& row : profile.rows()) CHECK(row.op == "multiply");
}

TEST_CASE("tape: a user's op takes part, and its mistakes are named") {
  const Tensor<float> x = leaf(tensor({2}, {1, 2}));
  sum(2 * cube(x)).backward();
  CHECK(to_vector(x.grad()) == Floats{6, 24});

  const Tensor<float> y = zeros({});
  record("careless", y, {x}, [](const Tensor<float>& dy, Grads<float>& grads) { grads.add(0, dy); });
  CHECK_ERROR(y.backward(), "ego::careless", "[]", "[2]");
  CHECK(grad_enabled());
}

TEST_CASE("tape: NoGrad nests, and holds for its own thread only") {
  const Tensor<float> x = leaf(ones({}));
  {
    const NoGrad outer;
    {
      const NoGrad inner;
    }
    CHECK_FALSE((x * x).requires_grad());
    bool recorded_elsewhere = false;
    std::thread([&] { recorded_elsewhere = (x * x).requires_grad(); }).join();
    CHECK(recorded_elsewhere);
  }
  CHECK((x * x).requires_grad());
}

TEST_CASE("tape: misuse throws") {
  const Tensor<float> x = leaf(ones({2}));
  CHECK_ERROR(x.backward(), "ego::backward", "[2]");
  CHECK_ERROR(x.backward(ones({3})), "[2]", "[3]");
  CHECK_ERROR(ones({}).backward(), "requires a gradient");
  CHECK_ERROR(assign(x, 0), "ego::assign", "NoGrad");
}

TEST_CASE("tape: a write to a saved tensor makes backward throw, and name the op") {
  const Tensor<float> x = leaf(ones({2, 3})), loss = sum(cube(x));
  const NoGrad no_grad;
  SUBCASE("direct") { x.set({0, 0}, 2); }
  SUBCASE("through a view") { assign(select(x, 1, 2), 0); }
  SUBCASE("by a kernel, as in an optimiser's step") { raw::add_to(x, ones({})); }
  CHECK_ERROR(loss.backward(), "ego::cube", "[2, 3]", "changed in place");
}

TEST_CASE("tape: a chain of a million ops needs no deep stack") {
  const Tensor<float> x = leaf(ones({}));
  for (const bool backward : {false, true}) {
    run_on_small_stack([&] {
      Tensor<float> y = x;
      for (int i = 0; i < 1000000; ++i) y = reshape(y, {});
      if (backward) y.backward();
    });
    CHECK(x.node().use_count() == 2);  // x's and this one: the chain is gone
  }
  CHECK(x.grad().item() == 1);
  pool::release();
}

}  // namespace
}  // namespace ego::testing
