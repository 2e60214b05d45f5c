#!/bin/sh
# Usage: create_env.sh PREFIX CACHE. Installs environment.yml into PREFIX, afresh.
set -eu
prefix=$1
cache=$2
rm -rf "$prefix"

if command -v micromamba >/dev/null; then
  exec micromamba create --yes --quiet --prefix "$prefix" --file environment.yml
fi
for tool in mamba conda; do
  if command -v $tool >/dev/null; then
    exec $tool env create --yes --quiet --prefix "$prefix" --file environment.yml
  fi
done

python3 -m pip install --quiet --upgrade --target "$cache/rattler" py-rattler pyyaml
PYTHONPATH="$cache/rattler" exec python3 .ci/create_env_with_rattler.py environment.yml "$prefix"
