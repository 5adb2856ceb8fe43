#!/bin/bash
# Import speed against one ffmpeg process, and anonymous memory when the data grows tenfold.
# Usage: bench/import.sh [FOLDER_OF_PROGRAMS]
set -euo pipefail
PATH=$(realpath "${1:-build/bin}"):$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Prints a command's seconds and its highest anonymous memory.
measure() {
  local start=$EPOCHREALTIME most=0 name kib
  "${@:2}" > log 2>&1 &
  while [ -e /proc/$! ]; do
    while read -r name kib _; do
      if [ "$name" = RssAnon: ] && ((kib > most)); then most=$kib; fi
    done 2> /dev/null < /proc/$!/status || true
    sleep 0.1
  done
  wait $! || { cat log; exit 1; }
  awk "BEGIN { printf \"%-40s %6.1f s %6.0f MiB\n\", \"$1\", $EPOCHREALTIME - $start, $most / 1024 }"
}

ffmpeg -v error -f lavfi -i testsrc2=1920x1080:30:10,noise=alls=6:allf=t -f lavfi -i anoisesrc=d=10 -ac 2 \
  -preset veryfast -b:v 8M part.mp4
for minutes in 1 10; do
  ffmpeg -v error -stream_loop $((6 * minutes - 1)) -i part.mp4 -c copy $minutes.mp4
  { echo path,label,start,end,split; for ((t = 0; t < 60 * minutes - 1; t += 2)); do
    echo "$minutes.mp4,class$((t / 2 % 3)),$t,$((t + 2)),train"
  done; } > $minutes.csv
done

measure "ffmpeg, 10 minutes" ffmpeg -v error -i 10.mp4 -vf fps=8,scale=224:128:flags=area,format=rgb24 -ar 16000 -f null -
for minutes in 10 1; do
  measure "import, $minutes minutes" ego-data import clips $minutes.csv --out jpeg$minutes --size 224x128 --pictures jpeg
done
measure "import, 10 minutes, 64 x 64 raw" ego-data import clips 10.csv --out raw
for minutes in 10 1; do
  measure "train, $minutes minutes" ego-classify train jpeg$minutes --out run$minutes --set batch=8 --set epochs=3 --set teacher.epochs=1
done
du -sm jpeg10
ego-data import clips 10.csv --out other --size 224x128 --pictures jpeg --dry-run
