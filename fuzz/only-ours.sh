#!/bin/bash
# A RUSTC_WRAPPER that leaves coverage counters out of the dependencies. libFuzzer clears and reads
# every counter for every input, and theirs would far outnumber ours.
if [[ ${CARGO_PKG_NAME:-} == tallow ]]; then exec "$@"; fi
kept=()
for word in "$@"; do
  [[ $word == *sancov* || $word == *sanitizer-coverage* ]] || kept+=("$word")
done
exec "${kept[@]}"
