#pragma once

#include "ego/signal/log_mel.hpp"
#include "ego/signal/shrink.hpp"
#include "ego/signal/stft.hpp"
