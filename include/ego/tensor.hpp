#pragma once

#include "ego/tensor/any_tensor.hpp"
#include "ego/tensor/blocks.hpp"
#include "ego/tensor/create.hpp"
#include "ego/tensor/dtype.hpp"
#include "ego/tensor/print.hpp"
#include "ego/tensor/raw.hpp"
#include "ego/tensor/shape.hpp"
#include "ego/tensor/sums.hpp"
#include "ego/tensor/tape.hpp"
#include "ego/tensor/tensor.hpp"
#include "ego/tensor/views.hpp"
#include "ego/tensor/weight.hpp"
