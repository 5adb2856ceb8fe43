// ego-behavior: where the wearer will look, face and walk.
#include <ego/adapt/tasks/behavior.hpp>

#include "motion/eyenavgs.hpp"
#include "trainer.hpp"

int main(int argc, char** argv) {
  ego::adapt::Behavior task;
  return run_trainer(task, ego::eyenavgs::read_trace, argc, argv);
}
