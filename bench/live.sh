#!/bin/bash
# The whole talking-to-me pipeline on five minutes of 720p video: GRID's faces, under speech without a pause.
# Usage: bench/live.sh GRID_FOLDER [FOLDER_TO_KEEP]. Needs espeak-ng, and ego-data fetch yunet whisper-tiny minilm resnet50.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..") grid=$(realpath "$1")
PATH=$root/build/bin:$PATH
work=${2:-$(mktemp -d)}
[ $# -gt 1 ] || trap 'rm -rf "$work"' EXIT
mkdir -p "$work" && cd "$work"

if [ ! -d int8 ]; then
  grep -h '^[A-Z].*\.$' "$root"/docs/*.md | tr -d '`[]' | awk 'NR <= 40' | espeak-ng -v en-us -w speech.wav --stdin
  find "$grid/" -name '*.mp4' | sort | awk 'NR <= 105 { print "file " $0 }' > faces.txt
  ffmpeg -v error -y -f concat -safe 0 -i faces.txt -i speech.wav -map 0:v -map 1:a -t 300 \
    -vf fps=30,scale=900:720,pad=1280:720:190 -preset superfast -b:v 3M -ar 48000 talk.mp4
  ffmpeg -v error -y -i talk.mp4 -t 8 -c copy short.mp4
  printf 'path,start,end,state,split\nshort.mp4,0,4,TTM,train\nshort.mp4,4,8,TTO,train\n' > states.csv
  ego-data import states states.csv --out set --size 224x224 --front-ends default,resnet50 --force 2> log
  ego-ttm train set --out float --preset paper --set epochs=1 --force > /dev/null 2> log
  ego-ttm quantize float set --out int8 > /dev/null 2> log
fi

for run in float int8; do
  echo "$run:"
  ego-ttm predict $run talk.mp4 --segments $run.csv --force > rows.csv &
  for rows in 1800 8900; do
    while [ -e /proc/$! ] && [ "$(wc -l < rows.csv)" -lt $rows ]; do sleep 0.5; done
    awk -v rows=$rows '/VmRSS/ { now = $2 } /VmHWM/ { most = $2 } END { printf "after %d frames: %d MiB, at most %d\n", rows, now / 1024, most / 1024 }' /proc/$!/status
  done
  wait $! && rm rows.csv
done
