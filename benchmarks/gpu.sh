#!/usr/bin/env bash
# All GPU tests and benchmarks, in 8 minutes at most. Usage, from the checkout: benchmarks/gpu.sh [CIFAR10_DIR]
# The folder may hold a sample of CIFAR-10, as the search's rungs are set in images trained on.
set -uo pipefail
export PYTHONPATH=$PWD
status=0

# One part that fails or runs out of its seconds must not cost the figures of the others.
within() {
  timeout "$@" || { echo "Failed, or not done in $1 s: ${*:2}"; status=1; }
}

within 100 python -m pytest -n 4 -m gpu
steps=(python -m benchmarks.step_time --device cuda --batch 128)
within 45 "${steps[@]}" --archs baseline-43,shortnet2-43,compact-tiny
within 230 python -m benchmarks.search_time --device cuda ${1:+--data-dir "$1"}
within $((475 - SECONDS)) "${steps[@]}" --archs shortnet2-43,baseline-43 --at-once 1 --compiled
exit $status
