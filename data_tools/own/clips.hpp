#pragma once

#include "importing.hpp"
#include "media/record.hpp"

namespace ego::clips {

/// A file and its sensors' tables, as the schema's sensors. The file may itself be a table, for the sensor
/// "series". Nothing after `end` is needed.
media::Recorded record(const Path& file, std::map<std::string, Path> tables, const Schema& schema,
                       const Path& scratch, double end = 1e9);

}  // namespace ego::clips
