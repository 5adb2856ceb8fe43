// ego-yardstick CASE RESULTS SECONDS: Ego's side of race.py. With EGO_PROFILE set it also prints a profile.
#include <algorithm>
#include <cstdlib>
#include <iostream>

#include <ego/io/safetensors.hpp>
#include <ego/train/optimizer.hpp>
#include <sys/resource.h>

#include "networks.hpp"

namespace yardstick {
namespace {

/// A network with its data, and the step that is checked and timed.
class Case {
 public:
  explicit Case(const Path& path) {
    TensorFile file = load_safetensors(path);
    const std::string name = file.metadata["network"], mode = file.metadata["mode"];
    if (mode != "train" && mode != "infer")
      fail_in(path, "the mode must be train or infer, not '", mode, "'");
    network_ = reading_json(path, [&] { return paper_network(name, Json::parse(file.metadata["config"])); });
    if (network_ == nullptr) fail_in(path, "there is no network '", name, "'");
    network_->load_state_dict(under("weight.", file.tensors), path);
    network_->train(mode == "train");
    optimizer_.add_group(network_->parameters(), {.rate = 1e-4});
    // Copies, so that the file and its weights leave memory.
    for (const auto& [key, x] : under("input.", file.tensors)) inputs_.emplace(key, clone(x.as<float>()));
    if (!file.tensors.contains("target")) fail_in(path, "has no target");
    target_ = clone(file.tensors["target"].as<float>());
  }

  /// Returns the output from before the update. The gradients stay until the next step.
  Floats step() {
    if (!network_->training()) {
      const NoGrad no_grad;
      return (*network_)(inputs_);
    }
    optimizer_.zero_grad();
    const Floats output = (*network_)(inputs_);
    mse_loss(output, target_).backward();
    optimizer_.step();
    return output.detach();
  }

  /// Writes the gradients at once, as a second copy of them would count as memory that training needs.
  void write_results(const Path& path) {
    const Floats output = step();
    TensorMap results{{"output", output}};
    if (network_->training()) {
      for (const auto& [key, values] : network_->named_parameters())
        results.emplace("grad." + key, values.grad());
      save_safetensors(path, results);
      results = load_safetensors(path).tensors;
      step(), step();
      results.emplace("output_change", step() - output);
    }
    save_safetensors(path, results);
  }

 private:
  std::unique_ptr<Network> network_;
  AdamW optimizer_{{}};
  TensorMap inputs_;
  Floats target_;
};

void run(const Path& case_path, const Path& results, double seconds) {
  Case work(case_path);
  work.write_results(results);
  work.step();
  std::optional<Profile> profile;
  if (std::getenv("EGO_PROFILE") != nullptr) profile.emplace();
  std::vector<double> times;
  const std::size_t pool_at_start = pool::held_bytes();
  for (const Stopwatch total; times.size() < 3 || total.seconds() < seconds;) {
    const Stopwatch one;
    work.step();
    times.push_back(one.seconds());
  }
  if (profile) std::cerr << *profile;
  std::sort(times.begin(), times.end());
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::cout << Json{{"median_ms", 500 * (times[times.size() / 2] + times[(times.size() - 1) / 2])},
                    {"steps", times.size()},
                    {"peak_mib", usage.ru_maxrss / 1024},
                    {"pool_growth_bytes", pool::held_bytes() - pool_at_start}}
            << '\n';
}

}  // namespace
}  // namespace yardstick

int main(int argc, char** argv) {
  char* end = nullptr;
  const double seconds = argc == 4 ? std::strtod(argv[3], &end) : 0;
  if (argc != 4 || *end != 0) {
    std::cerr << "usage: ego-yardstick CASE.safetensors RESULTS.safetensors SECONDS\n";
    return 2;
  }
  try {
    yardstick::run(argv[1], argv[2], seconds);
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
