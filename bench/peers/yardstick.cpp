// ego-yardstick CASE RESULTS SECONDS: Ego's side of race.py and sweep.py. With EGO_PROFILE set, it also
// prints a profile.
#include <algorithm>
#include <cstdlib>
#include <iostream>

#include <ego/io/safetensors.hpp>
#include <ego/nn/quantize.hpp>
#include <ego/train/optimizer.hpp>
#include <sys/resource.h>

#include "front_ends.hpp"
#include "sweep_networks.hpp"
#include "ttm_step.hpp"

namespace yardstick {
namespace {

bool profiles() { return std::getenv("EGO_PROFILE") != nullptr; }

/// A network with its data, and the step that is checked and timed.
class Case {
 public:
  explicit Case(const Path& path) {
    TensorFile file = load_safetensors(path);
    const std::string name = file.metadata["network"];
    mode_ = file.metadata["mode"];
    if (mode_ != "train" && mode_ != "op" && !infers())
      fail_in(path, "the mode must be train, infer, int8 or op, not '", mode_, "'");
    const Json config = parse_json(file.metadata["config"], path);
    if (name == "ttm_step") network_ = std::make_unique<TtmStep>();
    for (const auto make : {paper_network, front_end, sweep_network}) {
      if (network_ == nullptr) network_ = reading_json(path, [&] { return make(name, config); });
    }
    if (network_ == nullptr) fail_in(path, "there is no network '", name, "'");
    network_->load_state_dict(under("weight.", file.tensors), path);
    optimizer_.add_group(network_->parameters(), {.rate = 1e-4});
    // Copies, so that the file and its weights leave memory.
    for (const auto& [key, x] : under("input.", file.tensors))
      raw::copy(inputs_[key] = AnyTensor::allocate(x.dtype(), x.shape()), x);
    if (!file.tensors.contains("target")) fail_in(path, "has no target");
    target_ = clone(file.tensors["target"].as<float>());
    if (mode_ == "int8") {
      // The tolerance leaves room below what the race allows on other inputs.
      const TensorMap examples = under("calibration.", file.tensors);
      const nn::Quantized summary = nn::quantize(*network_, [&] { return (*network_)(examples); },
                                                 {8, name == "fasternet" ? 0.07 : 0.03});
      for (const auto& layer : summary.layers) {
        if (profiles() && !layer.remark.empty())
          std::cerr << layer.name << " stays wider: " << layer.remark << '\n';
      }
    }
    if (infers()) nn::prepare(*network_, inputs_);
  }

  /// Returns the output from before the update. The gradients stay until the next step.
  Floats step() {
    if (infers()) return (*network_)(inputs_);
    optimizer_.zero_grad();
    const Floats output = (*network_)(inputs_);
    if (mode_ == "op") {
      output.backward(target_);
    } else {
      mse_loss(output, target_).backward();
      optimizer_.step();
    }
    return output.detach();
  }

  void write_results(const Path& path) {
    TensorMap results{{"output", step()}};
    for (const auto& [key, values] : network_->named_parameters()) {
      if (values.grad().defined()) results.emplace("grad." + key, values.grad());
    }
    save_safetensors(path, results);
    if (mode_ != "train") return;
    results = load_safetensors(path).tensors;  // the first gradients wait on disk, not in memory
    step(), step();
    const Floats change = step() - results["output"].as<float>();
    results.emplace("output_change", change);
    optimizer_.zero_grad();
    pool::release();
    save_safetensors(path, results);
  }

 private:
  bool infers() const { return mode_ == "infer" || mode_ == "int8"; }

  std::string mode_;
  std::unique_ptr<Network> network_;
  AdamW optimizer_{{}};
  TensorMap inputs_;
  Floats target_;
};

/// The process's peak so far.
double peak_mib() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

void run(const Path& case_path, const Path& results, double seconds) {
  Case work(case_path);
  work.write_results(results);
  work.step();
  const double warm_mib = peak_mib();
  std::optional<Profile> profile;
  if (profiles()) profile.emplace();
  std::vector<double> times;
  for (const Stopwatch total; times.size() < 3 || total.seconds() < seconds;) {
    const Stopwatch one;
    work.step();
    times.push_back(one.seconds());
  }
  if (profile) std::cerr << *profile;
  std::ranges::sort(times);
  const double median = (times[times.size() / 2] + times[(times.size() - 1) / 2]) / 2;
  std::cout << Json{{"median_ms", 1e3 * median},
                    {"steps", times.size()},
                    {"warm_mib", warm_mib},
                    {"peak_mib", peak_mib()}}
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
