#!/bin/sh
# Installs what is missing for: programs, tests, benchmarks, mpi, lint, sanitizers, emulation. It uses apt if it
# may, and otherwise a conda client, into the folder that CONDA_FOLDER names. The compiler and CMake are not
# among them: Debian's may be too old.
set -eu

debian="ninja-build pkg-config libeigen3-dev nlohmann-json3-dev libcli11-dev libpugixml-dev libturbojpeg0-dev libutf8proc-dev
  libcurl4-openssl-dev libavformat-dev libavcodec-dev libavutil-dev libswscale-dev libswresample-dev"
conda="ninja pkg-config eigen nlohmann_json cli11 pugixml libjpeg-turbo libutf8proc libcurl ffmpeg"
for purpose in "$@"; do
  case $purpose in
    tests) debian="$debian doctest-dev ffmpeg locales" conda="$conda doctest" ;;
    benchmarks) debian="$debian libbenchmark-dev" conda="$conda benchmark" ;;
    mpi) debian="$debian libopenmpi-dev openmpi-bin" conda="$conda openmpi" ;;
    emulation) debian="$debian qemu-user libsimde-dev" ;;
    sanitizers) debian="$debian clang-22 libomp-22-dev libclang-rt-22-dev" ;;
    lint) debian="$debian clang-22 clang-format-22 clang-tidy-22 libomp-22-dev python3-venv" ;;
  esac
done
folder=${CONDA_FOLDER:-build/conda}

missing=
for package in $debian; do
  [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2> /dev/null)" = installed ] || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
if [ ! -d "$folder" ] && command -v apt-get > /dev/null && $as_root true 2> /dev/null; then
  echo "Installing:$missing" >&2
  $as_root apt-get update -qq &&
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing > /dev/null && exit 0
fi

for client in micromamba mamba conda; do
  command -v $client > /dev/null || continue
  wanted=
  for package in $conda; do ls "$folder"/conda-meta/"$package"-[0-9]*.json > /dev/null 2>&1 || wanted="$wanted $package"; done
  [ -n "$wanted" ] || exit 0
  echo "Installing into $folder, from conda-forge:$wanted" >&2
  verb=create
  [ ! -d "$folder" ] || verb=install
  mkdir -p "$(dirname "$folder")"
  exec $client $verb -y -q --override-channels -c conda-forge -p "$(cd "$(dirname "$folder")" && pwd)/$(basename "$folder")" $wanted
done

if command -v apt-get > /dev/null; then
  echo "These are missing. Install micromamba or conda, or run as root: apt-get install$missing" >&2
  exit 1
fi
echo "There is no apt or conda here. The build needs your system's versions of: $conda" >&2
