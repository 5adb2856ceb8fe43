#pragma once

// All of Ego but the opt-in headers, which need other libraries. docs/architecture.md lists them.
#include "ego/adapt.hpp"
#include "ego/base.hpp"
#include "ego/data.hpp"
#include "ego/io.hpp"
#include "ego/kernels.hpp"
#include "ego/models.hpp"
#include "ego/nn.hpp"
#include "ego/nn/quantize.hpp"
#include "ego/ops.hpp"
#include "ego/signal.hpp"
#include "ego/tensor.hpp"
#include "ego/train.hpp"
#include "ego/ttm.hpp"
