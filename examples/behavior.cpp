// ego-behavior: where the wearer will look, face and walk.
#include <ego/adapt/tasks/behavior.hpp>

#include "aria/aria.hpp"
#include "motion/eyenavgs.hpp"
#include "trainer.hpp"

int main(int argc, char** argv) {
  ego::adapt::Behavior task;
  const auto read = [](const ego::Path& file, const ego::Inputs& inputs, const ego::Schema& trained_on) {
    return (trained_on.from("aria") ? ego::aria::read_recording : ego::eyenavgs::read_trace)(file, inputs,
                                                                                             trained_on);
  };
  return run_trainer(task, read, argc, argv);
}
