#!/usr/bin/env bash
# Usage: fuzz/coverage.sh [TARGET...]
# For each source folder, prints the functions and edges that a target's corpus reaches, of those
# in its binary. Run .ci/fuzz first.
set -euo pipefail
cd "$(dirname "$0")/.."
host=$(rustc -vV | sed -n 's/^host: //p')
export ASAN_OPTIONS=detect_stack_use_after_return=0 # .ci/fuzz says why.

for target in ${*:-$(ls fuzz/corpus)}; do
    echo "== $target"
    # Each line ends: edges: REACHED/ALL FUNCTION FILE:LINE
    "fuzz/target/$host/release/$target" "fuzz/corpus/$target" -runs=0 -print_coverage=1 2>&1 |
        awk -v src="$(pwd -P)/src/" '
            /COVERED_FUNC/ && index($NF, src) == 1 {
                folder = substr($NF, length(src) + 1)
                if (!sub(/\/.*/, "", folder)) folder = "."
                split($5, edges, "/")
                reached[folder] += edges[1]; all[folder] += edges[2]
                # The instances of a generic function share a line, and count once.
                functions[folder] += !seen[$NF]++
                if (edges[1] > 0) entered[folder] += !hit[$NF]++
            }
            END {
                for (f in all)
                    printf "src/%-8s functions %4d/%-4d edges %5d/%-5d %3.0f%%\n",
                        f, entered[f], functions[f], reached[f], all[f], 100 * reached[f] / all[f]
            }' | sort
done
