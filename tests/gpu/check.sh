#!/bin/sh
# Builds and runs the GPU's tests and benchmark, with the nvcc, CMake and python3 on the PATH.
set -eu
here=$(dirname "$0")
build=$1
torch=$(python3 -c 'import torch; print(torch.__path__[0])')
cmake -S "$here" -B "$build" -DCMAKE_BUILD_TYPE=Release -DTORCH_FOLDER="$torch"
python3 "$here/make_graphs.py" "$build/graphs" &
graphs=$!
MAKEFLAGS=--no-print-directory cmake --build "$build" --parallel
wait $graphs
"$build/gpu_test" "$build/graphs"
"$build/gpu_benchmark" "$build/graphs"
