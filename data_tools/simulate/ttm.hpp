#pragma once

#include <ego/ttm/builder.hpp>

namespace ego::simulate {

/// The speaker scene's people take turns with the wearer. Each branch has a cue of its own: a face shows
/// where it looks, a mouth moves, the wearer turns to whoever addresses them and is the loudest, and some
/// words are likelier in each state.
ttm::Video chat(Rng rng);
std::vector<Sensor> chat_sensors();

}  // namespace ego::simulate
