#!/bin/bash
# Two one-thread ranks against one: seconds from the command's start to its last epoch, and to its end.
# Usage: bench/ranks.sh SET RUN_FOLDER [OPTION]..., after make MPI=ON.
set -euo pipefail
for ranks in 1 2; do
  start=$EPOCHREALTIME
  while read -r line; do
    [[ $line != *": loss "* ]] || trained=$EPOCHREALTIME
  done < <(mpirun --allow-run-as-root -n $ranks -x OMP_NUM_THREADS=1 "$(dirname "$0")/../build/bin/ego-classify" train "$1" --out "$2" --force "${@:3}" 2>&1)
  awk "BEGIN { printf \"%d: %.1f s, %.1f s\n\", $ranks, $trained - $start, $EPOCHREALTIME - $start }"
done
