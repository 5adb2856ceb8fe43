// ego-classify: one class for each example, from any sensors.
#include <ego/adapt/tasks/classify.hpp>

#include "media/clip.hpp"
#include "trainer.hpp"

int main(int argc, char** argv) {
  ego::adapt::Classify task;
  return run_trainer(task, ego::media::read_clip, argc, argv);
}
