#pragma once

#include "importing.hpp"

// Each plans its data set's import from the annotations. docs/importers.md and docs/own-data.md describe
// them.
namespace ego {

namespace grid {
Import plan(const ImportOptions& options);
}
namespace eyenavgs {
Import plan(const ImportOptions& options);
}
namespace ami {
Import plan(const ImportOptions& options);
}
namespace epic {
Import plan(const ImportOptions& options);
}
namespace easycom {
Import plan(const ImportOptions& options);
}
namespace aria {
Import plan(const ImportOptions& options);
}
namespace ego4d {
Import plan(const ImportOptions& options);
}
namespace clips {
Import plan(const ImportOptions& options);
}
namespace states {
Import plan(const ImportOptions& options);
}

}  // namespace ego
