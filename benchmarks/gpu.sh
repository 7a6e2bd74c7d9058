#!/usr/bin/env bash
# All GPU tests and benchmarks. Usage, from the checkout: benchmarks/gpu.sh [CIFAR10_DIR]
set -euo pipefail
export PYTHONPATH=$PWD
data=(${1:+--data-dir "$(realpath "$1")"})

python -m pytest -n 0 -m gpu
python -m benchmarks.step_time --device cuda
# 12 trials and no confirmation. The default search trains 62 networks: about five times as long.
cd "$(mktemp -d)"
time python -m nas.search --device cuda --trials 12 --confirm 0 "${data[@]}"
