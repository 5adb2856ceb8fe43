// ego-speaker: a heat map of who is speaking.
#include <ego/adapt/tasks/speaker.hpp>

#include "media/clip.hpp"
#include "trainer.hpp"

int main(int argc, char** argv) {
  ego::adapt::Speaker task;
  return run_trainer(task, ego::media::read_clip, argc, argv);
}
