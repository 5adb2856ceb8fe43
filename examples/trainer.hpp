#pragma once

#include <ego/adapt/task.hpp>

#include "importing.hpp"

/// ego::adapt::Commands(task, reader)(argc, argv), compiled once for all of the built-in trainers.
int run_trainer(ego::adapt::Task& task,
                ego::Set (*reader)(const ego::Path&, const ego::Inputs&, const ego::Schema&), int argc,
                char** argv);
