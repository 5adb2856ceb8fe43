#!/bin/sh
# Installs the Debian packages that are missing for: programs, tests, benchmarks, lint, emulation.
# The compiler and CMake are not among them: Debian's may be too old.
set -eu

packages="ninja-build pkg-config libeigen3-dev nlohmann-json3-dev libcli11-dev libcsv-dev libpugixml-dev libturbojpeg0-dev
  libutf8proc-dev libprotozero-dev libcurl4-openssl-dev
  libavformat-dev libavcodec-dev libavutil-dev libswscale-dev libswresample-dev"
for purpose in "$@"; do
  case $purpose in
    tests) packages="$packages doctest-dev ffmpeg locales" ;;
    benchmarks) packages="$packages libbenchmark-dev" ;;
    emulation) packages="$packages qemu-user libsimde-dev" ;;
    lint) packages="$packages clang-22 clang-format-22 clang-tidy-22 libomp-22-dev python3-venv" ;;
  esac
done

if ! command -v apt-get > /dev/null; then
  echo "There is no apt here. The build needs your system's versions of:" $packages >&2
  exit 0
fi

missing=
for package in $packages; do
  [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2> /dev/null)" = installed ] || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing:$missing" >&2
as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
if ! { $as_root apt-get update -qq &&
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing > /dev/null; }; then
  echo "Could not install them. As root, run: apt-get install$missing" >&2
  exit 1
fi
