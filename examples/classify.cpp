// ego-classify: one class for each example, from any sensors.
#include <ego/adapt/classify.hpp>
#include <ego/adapt/commands.hpp>

#include "grid/grid.hpp"

int main(int argc, char** argv) {
  ego::adapt::Classify task;
  return ego::adapt::Commands(task, ego::grid::read_clip)(argc, argv);
}
