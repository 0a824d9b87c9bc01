#!/usr/bin/env bash
# Reads what `argot profile` and `argot test --coverage` write with Google's pprof and with lcov. It takes the binary.
set -euo pipefail
argot=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cd "$scratch"
export ARGOT_CACHE="$scratch/cache"

# Fails unless standard input has a line for each pattern.
expect() {
    local text pattern
    text=$(cat)
    for pattern in "$@"; do
        grep --quiet --extended-regexp -- "$pattern" <<< "$text" || {
            printf 'No line matches "%s" in:\n%s\n' "$pattern" "$text" >&2
            return 1
        }
    done
}

cat > model.argot << 'END'
Größe Step = Func(X) {
    Sqrt(Sqrt(Sqrt(Sqrt(Sqrt(Sqrt(X + 1.5) + 1.5) + 1.5) + 1.5) + 1.5) + 1.5)
};
Walk = Func(Passes) {
    X = 1.0;
    For(I = 0; I < Passes; I++) { X = Größe Step(X); }
    X
};
Never = Func() {
    0
};
Test Walk = Func() { Walk(3) > 1 };
Print(Walk(10000000));
END

"$argot" profile --json --pprof model.pb.gz model.argot > profile.json 2> /dev/null
samples=$(sed -n 's/^  "samples": \([0-9]*\).*/\1/p' profile.json)
go tool pprof -top -sample_index=samples model.pb.gz | expect "of $samples total" '100% +main body$'
go tool pprof -top -lines model.pb.gz | expect '^Type: cpu' \
    '^ *[0-9.]+m?s +(100|[6-9][0-9](\.[0-9]+)?)% .* Größe Step model.argot:2' \
    'Walk model.argot:6' 'main body model.argot:13'
# The caller shares the location of what it has inlined.
go tool pprof -raw model.pb.gz | expect '^ +Walk model.argot:6 '
go tool pprof -list 'Größe' model.pb.gz | expect 's +2: +Sqrt\('
go tool pprof -tags model.pb.gz | expect 'tier: ' ': native'

"$argot" test --coverage > /dev/null 2>&1
lcov --summary lcov.info | expect 'lines.*\(5 of 7 lines\)' 'functions.*\(3 of 4 functions\)'
genhtml --quiet --output-directory html lcov.info 2>&1 | diff - /dev/null
find html -name 'model.argot.gcov.html' -exec cat {} + | expect 'lineCov"> +3 : +Sqrt' 'lineNoCov"> +0 : +0<'
echo "pprof and lcov read the files"
