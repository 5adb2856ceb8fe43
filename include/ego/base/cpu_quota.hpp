#pragma once

#include <algorithm>
#include <fstream>
#include <string>

#include "ego/base/index.hpp"

namespace ego {

/// How many of `cores` a container's CPU quota lets us keep busy, at least 1. More threads than that
/// are throttled. `cgroups` is where cgroup v1 or v2 is mounted; without one there is no quota.
inline int cores_within_quota(int cores, const std::string& cgroups = "/sys/fs/cgroup") {
  Index quota = 0, period = 0;  // microseconds; "max" and -1 mean no limit
  if (!(std::ifstream(cgroups + "/cpu.max") >> quota >> period)) {
    std::ifstream(cgroups + "/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream(cgroups + "/cpu/cpu.cfs_period_us") >> period;
  }
  const Index allowed = quota > 0 && period > 0 ? std::min<Index>(cores, quota / period) : cores;
  return static_cast<int>(std::max<Index>(allowed, 1));
}

}  // namespace ego
