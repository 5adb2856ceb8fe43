// A task of your own on EgoAdapt's trainer: how far did the wearer turn? A gyroscope tells cheaply, until
// it saturates; a camera always tells, at a price. The data is simulated.
//
//   custom_task simulate SET
//   custom_task train SET --out RUN
//   custom_task eval RUN SET
//   custom_task quantize RUN SET --out SMALL_RUN
//   custom_task stream SMALL_RUN
#include <ego/adapt/commands.hpp>
#include <ego/adapt/fusion.hpp>
#include <ego/adapt/glance.hpp>
#include <ego/adapt/stream.hpp>
#include <ego/data/set_writer.hpp>
#include <ego/nn/sequential.hpp>

using namespace ego;
using namespace ego::adapt;

/// An encoder of our own: one token from the mean of a window.
class MeanRate : public Encoder {
 public:
  explicit MeanRate(Index width)
      : layers_(nn::Linear(1, width), Activation::relu, nn::Linear(width, width)) {}

  Tensor<float> operator()(const AnyTensor& windows) const override {
    return layers_(mean(windows.as<float>(), 1, true));
  }
  void visit(nn::Visitor& v) override { v("layers", layers_); }

 private:
  nn::Sequential layers_;
};

class Turning : public Task {
 public:
  std::string name() const override { return "turning"; }
  std::vector<std::string> targets() const override { return {"turn"}; }
  Index segments() const override { return 2; }  // each half of an example has its own gates

  void declare(Settings& s) override {
    s.add("tolerance", tolerance_, 0, 10, "the largest error that counts as correct");
  }

  std::shared_ptr<Encoder> encoder(Role role, const Sensor& sensor) const override {
    if (sensor.name == "gyroscope") return std::make_shared<MeanRate>(size(role).width);
    return role == Role::policy ? std::make_shared<Glance>(sensor) : make_encoder(sensor, size(role));
  }
  std::shared_ptr<Head> head(Role role, const Schema& /*schema*/,
                             const std::vector<Shape>& tokens) const override {
    return std::make_shared<AttentionFusion>(tokens, 1, size(role));
  }

  Tensor<float> loss(const Tensor<float>& output, const Batch& batch) const override {
    return mean(errors(output, batch));
  }
  Tensor<float> distillation(const Tensor<float>& student, const Tensor<float>& teacher,
                             double /*temperature*/) const override {
    return l1_loss(student, teacher);
  }
  Tensor<bool> correct(const Tensor<float>& output, const Batch& batch) const override {
    return errors(output, batch) < static_cast<float>(tolerance_);
  }
  Json metrics(const Tensor<float>& output, const Batch& targets, const Schema& /*schema*/) const override {
    return {{"error", rounded(loss(output, targets).item(), 3)}};
  }

 private:
  static NetworkSize size(Role role) {
    return {
        .channels = role == Role::teacher ? 16 : 8, .width = 32, .blocks = 1, .features = 128, .dropout = 0};
  }
  static Tensor<float> errors(const Tensor<float>& output, const Batch& batch) {
    return abs(squeeze(output, 1) - batch.at("turn").as<float>());
  }

  double tolerance_ = 1;
};

/// One second, whose halves each have their own steady rate of turn.
TensorMap record() {
  const Tensor<float> rates = 2 * randn({2, 1});
  const Tensor<float> angles = reshape(cumsum(flatten(expand(rates, {2, 4}))), {8, 1, 1, 1}) / 6;
  return {{"camera", cast<std::uint8_t>(128 + 100 * sin(angles + expand(linspace(0, 12, 32), {4, 32})))},
          {"gyroscope", clamp(reshape(expand(rates, {2, 16}), {32, 1}), -1.5F, 1.5F)},
          {"time", full<double>({1}, 0.5)},
          {"turn", sum(rates, 0)}};
}

void simulate(const Path& folder) {
  SetWriter writer(folder, {.sensors = {{"camera", SensorKind::video, 8, {1, 4, 32}, 8},
                                        {"gyroscope", SensorKind::series, 32, {1}, 32}},
                            .targets = {"turn"},
                            .source = {{"simulated", true}}});
  for (Index i = 0; i < 1000; ++i)
    writer.add(i % 10 == 0 ? "test" : i % 10 == 1 ? "validation" : "train", {text(i), record()});
  writer.finish();
}

/// Prints the true and the predicted turn of each second.
void stream(const Path& run) {
  Turning task;
  const Model model = Model::load(task, run);
  Stream live(model);
  for (int second = 0; second < 20; ++second) {
    const TensorMap now = record();
    for (const char* sensor : {"camera", "gyroscope"}) {
      if (live.needs(sensor)) live.feed(sensor, now.at(sensor));
    }
    std::cout << now.at("turn").as<float>().item() << ' ' << live.step().logits.item() << '\n';
  }
}

int main(int argc, char** argv) {
  Turning task;
  Commands commands(task);
  CLI::App* extra = commands.app().add_subcommand("simulate", "Make up a set");
  extra->add_option_function<std::string>("SET", simulate, "The set folder to write")->required();
  extra = commands.app().add_subcommand("stream", "Run on made-up live sensors");
  extra->add_option_function<std::string>("RUN", stream, "A finished run")->required();
  return commands(argc, argv);
}
