#!/bin/sh
# Usage: create_env.sh FILE PREFIX CACHE. Installs a conda environment file into PREFIX, afresh.
set -eu
file=$1
prefix=$2
cache=$3
rm -rf "$prefix"

if command -v micromamba >/dev/null; then
  exec micromamba create --yes --quiet --prefix "$prefix" --file "$file"
fi
for tool in mamba conda; do
  if command -v $tool >/dev/null; then
    exec $tool env create --yes --quiet --prefix "$prefix" --file "$file"
  fi
done

python3 -m pip install --quiet --upgrade --target "$cache/rattler" py-rattler pyyaml
PYTHONPATH="$cache/rattler" exec python3 .ci/create_env_with_rattler.py "$file" "$prefix"
