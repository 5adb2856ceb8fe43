#pragma once

#include "importing.hpp"

namespace ego::ami {

/// Every meeting under the source that has visual focus, with each participant in turn as the wearer. IS1008
/// is for testing, the other IS meetings for training, and the rest for validation.
void import_set(const ImportOptions& options, Progress& progress);

}  // namespace ego::ami
