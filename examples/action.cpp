// ego-action: actions, each from one frame that the sound picks.
#include <ego/adapt/tasks/action.hpp>

#include "media/clip.hpp"
#include "trainer.hpp"

int main(int argc, char** argv) {
  ego::adapt::Action task;
  return run_trainer(task, ego::media::read_clip, argc, argv);
}
