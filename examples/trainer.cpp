#include <ego/adapt/commands.hpp>

#include "trainer.hpp"

int run_trainer(ego::adapt::Task& task,
                ego::Set (*reader)(const ego::Path&, const ego::Inputs&, const ego::Schema&), int argc,
                char** argv) {
  return ego::adapt::Commands(task, reader)(argc, argv);
}
