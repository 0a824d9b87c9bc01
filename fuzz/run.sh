#!/usr/bin/env bash
# Fuzzes a target, or runs the VM's tests, under AddressSanitizer. README.md tells more.
set -euo pipefail
cd "$(dirname "$0")/.."

# These take the place of cargo-fuzz's own flags, which would reach every dependency.
export CARGO_ENCODED_RUSTFLAGS=--cfg=fuzzing RUSTC_WORKSPACE_WRAPPER=$PWD/fuzz/instrument.sh
export CARGO_PROFILE_DEV_OPT_LEVEL=1 CARGO_TARGET_DIR=target/fuzz
# The sanitizer is for the C that Argot calls. In libFuzzer itself it would take most of the time.
export CXXFLAGS="-O2 -fno-sanitize=address"
# With the fuzzers' package, the dependencies always have the same features, and are built once.
build=(--target "$(rustc --print host-tuple)" --package argot-fuzz)
corpus=${CORPUS:-target/fuzz/corpus}
flags=(-dict="$corpus/words.dict" -max_len=8192 -timeout=20 -use_counters=0 -entropic_scale_per_exec_time=1)

case ${1:-} in
    tests) exec cargo test "${build[@]}" --package argot-vm --test suite -- "${@:2}" ;;
    # This one counts values itself. The search for leaks would blame a VM's threads while they end.
    execution) flags+=(-detect_leaks=0) ;;
    parser | image | records) ;;
    *)
        echo "usage: $0 parser|image|execution|records [LIBFUZZER'S FLAGS], or $0 tests [NAMES]" >&2
        exit 2
        ;;
esac
cargo run "${build[@]}" --example fuzz_seeds -- "$corpus"
ASAN_OPTIONS=max_allocation_size_mb=64:quarantine_size_mb=32 cargo fuzz run --dev "$1" "$corpus/$1" -- "${flags[@]}" "${@:2}"
