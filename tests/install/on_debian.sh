#!/bin/sh
# Builds and installs VIVA on Debian 13 with Debian's libraries, and PyTorch from PyPI.
# Run it as root in the checkout, with the Python environment to create, and the prefix of a SQLite
# from 3.51.3 on. Debian's own can corrupt a database that two connections write.
set -eu
venv=$1
export PKG_CONFIG_PATH="$2/lib/pkgconfig"

apt-get update -qq
apt-get install -qq --no-install-recommends \
  g++ cmake ninja-build pkgconf python3-dev python3-venv \
  libavcodec-dev libavformat-dev libswresample-dev libswscale-dev libtiff-dev libwebp-dev \
  libopencv-dev libfaiss-dev libopenblas-dev libabsl-dev libre2-dev libssl-dev libdeflate-dev \
  libcurl4-openssl-dev libdlpack-dev libicu-dev libsentencepiece-dev libutf8proc-dev \
  libonnxruntime-dev nlohmann-json3-dev

python3 -m venv "$venv"
"$venv/bin/pip" install --quiet numpy "torch==2.13.*" scikit-build-core "pybind11>=3"
torch=$("$venv/bin/python" -c 'import torch; print(torch.__path__[0])')
"$venv/bin/pip" install --quiet --no-build-isolation -Ccmake.define.TORCH_FOLDER="$torch" .
