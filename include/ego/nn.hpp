#pragma once

#include "ego/nn/attention.hpp"
#include "ego/nn/cache.hpp"
#include "ego/nn/causal.hpp"
#include "ego/nn/conv.hpp"
#include "ego/nn/dropout.hpp"
#include "ego/nn/linear.hpp"
#include "ego/nn/module.hpp"
#include "ego/nn/norm.hpp"
#include "ego/nn/recurrent.hpp"
#include "ego/nn/sequential.hpp"
#include "ego/nn/summary.hpp"
#include "ego/nn/transformer.hpp"
