// Loads a run of ego-classify, float or quantised, and streams it from the headers alone:
//
//   g++ -std=c++23 -O2 -fopenmp -Iinclude examples/on_device.cpp -o on_device && ./on_device RUN
#include <iostream>

#include <ego/adapt/stream.hpp>
#include <ego/adapt/tasks/classify.hpp>

using namespace ego;

/// Stands in for the device's drivers with a window of noise. Wrap their buffers with borrow() instead.
AnyTensor capture(const Sensor& sensor, Rng& rng) {
  const Shape shape = Dims{sensor.window} + sensor.shape;
  if (sensor.kind == SensorKind::video)
    return generate<std::uint8_t>(shape, [&](Index) { return 100 + rng.below(16); });
  const Index level = 4 << rng.below(12);
  if (sensor.kind == SensorKind::audio)
    return generate<std::int16_t>(shape, [&](Index) { return rng.below(2 * level) - level; });
  return rand(shape, rng);
}

int main(int argc, char** argv) try {
  if (argc != 2) return std::cerr << "usage: on_device RUN\n", 2;
  adapt::Classify task;
  const adapt::Model model = adapt::Model::load(task, argv[1]);
  adapt::Stream stream(model);

  Rng rng;
  for (int step = 0; step < 20; ++step) {
    if (step == 10) stream.set_budget(0.2);  // say, the battery runs low
    for (const Sensor& sensor : model.schema().sensors) {
      if (stream.needs(sensor.name)) stream.feed(sensor.name, capture(sensor, rng));
    }
    const adapt::Prediction result = stream.step();
    const Tensor<float> chances = softmax(flatten(result.logits));
    std::cout << model.schema().classes[argmax(chances).item()] << ' ' << max(chances).item() << " gates "
              << join(to_vector(result.gates), " ") << '\n'
              << std::flush;
  }
} catch (const std::exception& error) {
  return std::cerr << "error: " << error.what() << '\n', 1;
}
