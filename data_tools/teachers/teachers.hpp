#pragma once

#include <string>

#include <ego/data/set.hpp>

// The way to an outside teacher and back.
namespace ego::teachers {

/// Every example's id, split, source file, window and label, and the class tables.
Json export_examples(const Set& set);

/// Adds the outputs in a safetensors file to the set under `name`, matched by id and by class name.
/// Returns the teacher's own scores on each split that it covers. docs/teachers.md describes the file.
Json import_outputs(const Path& file, const Path& folder, const std::string& name, bool replace);

}  // namespace ego::teachers
