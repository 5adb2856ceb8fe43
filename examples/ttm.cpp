// ego-ttm: for every frame, who is talking to whom.
#include <ego/data/jpeg.hpp>
#include <ego/ttm/commands.hpp>

int main(int argc, char** argv) { return ego::ttm::Commands()(argc, argv); }
