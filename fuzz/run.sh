#!/usr/bin/env bash
# Usage: fuzz/run.sh SECONDS [TARGET ...]
# Fuzzes the targets that are named, or else all, one after another. Needs cargo-fuzz.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

seconds=$1
shift
(($#)) || set -- $(cargo fuzz list)
[[ -f Cargo.lock ]] || cp ../Cargo.lock .
export RUSTC_WRAPPER=$PWD/only-ours.sh

for target; do
  mkdir -p "corpus/$target"
  folders=("$PWD/corpus/$target")
  [[ ! -d seeds/$target ]] || folders+=("$PWD/seeds/$target")
  # A few bytes make a whole statement. Left alone, libFuzzer would lengthen inputs too slowly.
  lengths=(-len_control=0)
  [[ $target != programs ]] || lengths+=(-max_len=64)
  cargo fuzz run --dev --sanitizer none "$target" "${folders[@]}" -- \
    -max_total_time="$seconds" -rss_limit_mb=4096 -print_final_stats=1 "${lengths[@]}"
done
