#!/usr/bin/env bash
# Type-checks the library and the program for other systems: those named, or else the two below.
# Each needs its standard library (`rustup target add TARGET`), but no C compiler or SDK.
# CHECK_FLAGS has more flags for `cargo check`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

(($#)) || set -- aarch64-apple-darwin x86_64-pc-windows-msvc
export TARGET_CC=$PWD/tests/install/stand-in TARGET_AR=$PWD/tests/install/stand-in
# Without this, the `cc` crate asks Xcode where its SDK is.
export SDKROOT=$PWD/tests/install
read -ra flags <<<"${CHECK_FLAGS:-}"

for target; do
  echo "checking $target"
  cargo check --locked --config profile.dev.opt-level=0 --target "$target" "${flags[@]}"
done
