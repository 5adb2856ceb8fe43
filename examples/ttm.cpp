// ego-ttm: for every frame, who is talking to whom.
#include <ego/data/jpeg.hpp>
#include <ego/ttm/commands.hpp>

#include "live/watch.hpp"

int main(int argc, char** argv) { return ego::ttm::Commands(ego::live::watch)(argc, argv); }
