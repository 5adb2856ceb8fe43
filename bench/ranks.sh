#!/bin/bash
# Two one-thread ranks against one, as whole commands that take turns.
# Usage: bench/ranks.sh SET RUN_FOLDER [OPTION]..., after make MPI=ON.
set -euo pipefail
TIMEFORMAT=%R
for ranks in 1 2 1 2; do
  echo -n "$ranks: "
  time mpirun --allow-run-as-root -n $ranks -x OMP_NUM_THREADS=1 "$(dirname "$0")/../build/bin/ego-classify" train "$1" --out "$2" --force "${@:3}" &> /dev/null
done
