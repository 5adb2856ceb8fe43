#pragma once

#include "ego/models/fasternet.hpp"
#include "ego/models/vit.hpp"
