#pragma once

#include "ego/data/augment.hpp"
#include "ego/data/babble.hpp"
#include "ego/data/loader.hpp"
#include "ego/data/schema.hpp"
#include "ego/data/set.hpp"
#include "ego/data/set_writer.hpp"
