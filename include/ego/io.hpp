#pragma once

#include "ego/io/csv.hpp"
#include "ego/io/files.hpp"
#include "ego/io/json.hpp"
#include "ego/io/npy.hpp"
#include "ego/io/onnx.hpp"
#include "ego/io/run_folder.hpp"
#include "ego/io/safetensors.hpp"
#include "ego/io/stored.hpp"
