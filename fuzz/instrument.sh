#!/usr/bin/env bash
# Stands in for rustc on the workspace's own crates, and adds AddressSanitizer and libFuzzer's counters to them alone.
# Instrumented, Cranelift would take most of the build and of each run, and would draw the search into itself.
set -euo pipefail

# Build scripts are compiled without a target.
[[ " $* " == *" --target "* ]] || exec "$@"

# To trace comparisons finds the magic numbers of formats, but more than halves the speed of the compiler and the engines.
[[ ${CARGO_PKG_NAME:-} == argot-@(syntax|vm) ]] || set -- "$@" -Cllvm-args=-sanitizer-coverage-trace-compares

# Scripts run on a stack of their own, which the sanitizer does not know, and measure their depth by a local's address.
RUSTC_BOOTSTRAP=1 exec "$@" -Zsanitizer=address -Cllvm-args=-asan-stack=0 -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-{level=3,inline-8bit-counters,pc-table}
