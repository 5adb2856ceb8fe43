#pragma once

#include "ego/models/fasternet.hpp"
#include "ego/models/minilm.hpp"
#include "ego/models/resnet.hpp"
#include "ego/models/vit.hpp"
#include "ego/models/whisper.hpp"
#include "ego/models/yunet.hpp"
