#include <cmath>
#include <limits>
#include <vector>

#include "support/checks.hpp"

namespace ego::testing {

void on_each_isa(const std::function<void()>& test) {
  for (const Isa isa : supported_isas()) {
    const Machine machine(isa, 1);
    const std::string isa_name(name(isa));
    CAPTURE(isa_name);
    test();
  }
}

double distance(const AnyTensor& a, const AnyTensor& b) {
  constexpr double kFar = std::numeric_limits<double>::infinity();
  if (a.shape() != b.shape()) return kFar;
  const std::vector<double> p = to_vector(cast<double>(a)), q = to_vector(cast<double>(b));
  double largest = 0;
  for (std::size_t i = 0; i < p.size(); ++i) {
    if (std::isnan(p[i]) != std::isnan(q[i])) return kFar;
    if (p[i] != q[i] && !std::isnan(p[i])) largest = std::max(largest, std::abs(p[i] - q[i]));
  }
  return largest;
}

void check_error(const std::function<void()>& call, std::initializer_list<std::string_view> words) {
  std::string message;
  try {
    call();
  } catch (const Error& error) {
    message = error.what();
  }
  for (const std::string_view word : words) {
    CHECK_MESSAGE(message.contains(word), text("no '", word, "' in error '", message, "'"));
  }
}

}  // namespace ego::testing
