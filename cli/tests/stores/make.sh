#!/usr/bin/env bash
# Makes the store of one format that every later release must open: `make.sh ARGOT` fills a server of that build, and
# writes format-N.tar.gz with its folder, tokens and backup, and format-N.txt with what it answered. Once a format has been
# released, its two files never change.
set -euo pipefail
program=$(realpath "$1")
stores=$(realpath "$(dirname "$0")")
site=$(mktemp -d)
server=
trap '[[ -z $server ]] || kill "$server"; rm -rf "$site"' EXIT
cd "$site"
mkdir bin tokens
ln -s "$program" bin/argot
export PATH="$site/bin:$PATH" HOME="$site/home" ARGOT_CACHE="$site/cache"
umask 022

start() {
    rm -f ready && mkfifo ready
    argot serve --data data --listen 127.0.0.1:0 > ready &
    server=$!
    read -r _ _ ARGOT_SERVER < ready
    export ARGOT_SERVER
}
stop() { kill "$server" && wait "$server" && server=; }
as() { ARGOT_TOKEN=$(cat "tokens/$1") argot "${@:2}"; }
refused() { if as "$@"; then exit 1; fi; }
put() { mkdir -p "$(dirname "$1")" && printf '%s\n' "${@:2}" > "$1"; }
propose() { as "$1" push "$1" && as "$1" review open -m "${@:2}"; }
approve() { as "$1" review show "$2" && as "$1" review approve "$2"; }
ask() { printf '%s$ %s\n' "$1" "$2" && ARGOT_TOKEN=$(cat "tokens/$1") sh -c "$2"; }

fill() {
    cp data/admin.token tokens/admin
    for user in alice:developer bob:developer gone:developer rae:reviewer rex:reviewer grid:worker feed:data root:admin; do
        as admin user add "${user%:*}" --role "${user#*:}" > "tokens/${user%:*}"
    done
    as admin user disable gone

    put alice/lib/Rates.argot 'Rate = Const(0.04);' 'Test Rate = Func() { Rate > 0.0 };'
    put alice/model.argot 'Stock = Class("Stock", {Spot: 0.0, Notes: ""});' \
        'Trade = Class("Trade", {Quantity: 0, Due: Null, Underlying: Null});'
    put alice/tick.argot 'M = Link("model");' 'Notes = Join(Transform(Range(0, 900), String), " ");' \
        'S = New(M.Stock, "ACME", {Spot: Float(Arguments()[0]), Notes: Notes});' \
        'Save Object([S, New(M.Trade, "T1", {Quantity: 2, Due: Date("2030-01-31"), Underlying: S})]);'
    put alice/main.argot 'Rates = Link("lib/rates");' 'Print("Zürich", Rates.Rate);'
    put alice/old.argot 'Print("old");'
    put alice/policy.toml '[groups]' 'quants = ["rae", "rex"]' '[[rule]]' 'paths = ["lib/**"]' 'owners = ["quants"]' \
        'approvals = 2' '[rollback]' 'users = ["bob"]'
    propose alice 'The first scripts' && approve rae 1 && as alice review promote 1

    put alice/lib/Rates.argot 'Rate = Const(0.5);' 'Test Rate = Func() { Rate > 0.0 };'
    as alice rm -C alice old
    propose alice 'Raise the rate'
    as rae review show 2 && as rae review comment 2 lib/rates:1 -m 'Too high' && as rae review reject 2 -m 'See my comment'
    as alice review comment 2 --reply 1 -m 'Lowered'
    put alice/lib/Rates.argot 'Rate = Const(0.05);' 'Test Rate = Func() { Rate > 0.0 };'
    as alice push alice && as alice review update 2 && approve rex 2 && as rex review dismiss 2 rae -m 'Mended'
    refused alice review promote 2
    approve rae 2 && as alice review promote 2

    as feed run prod:tick -- 100 && as feed run prod:tick -- 110 && as alice run prod:tick -- 1
    as bob object delete Trade T1
    as grid run prod:main

    if ((format >= 2)); then fill_format_2; fi

    # What came before is in the base from here on, and what follows is in the packs and the log.
    put bob/scratch.argot 'Print(1);' && as bob push bob && put bob/scratch.argot 'Print(2);' && as bob push bob
    as admin cluster collect --keep 0s

    as alice rollback --to 1 old && approve rae 3 && as alice review promote 3
    refused alice rollback --to 1 lib --now -m 'Losses'
    as bob rollback --to 1 lib --now -m 'Losses' && approve rae 4
    as bob review open -m 'Given up' && as bob review close 5
    put alice/new.argot 'Print("new");' && propose alice 'Approved' new && approve rae 6
    put bob/other.argot 'Print("other");' && propose bob 'Rejected' other
    as rae review reject 7 -m 'No' && as rae review lift 7 && as rex review reject 7 -m 'Not yet'
    put trial/curve.argot 'Print("curve");' && as alice push trial --db curves
    put dropped/x.argot 'Print("x");' && as bob push dropped --db dropped && as bob db drop dropped --force
    as feed run prod:tick -- 120
}

fill_format_2() {
    as admin user add brief --role worker --expires 1ms > tokens/brief
    cp tokens/bob tokens/rotated && as rotated token rotate > tokens/bob
    as alice token add > tokens/revoked
    as alice token revoke "$(as alice token list --json | grep '"id"' | tail -1 | cut -d '"' -f 4)"
    as admin backup earlier && stop && rm -r data && argot restore earlier --data data && start
}

questions() {
    local anchor
    anchor=$(as admin audit verify)
    ask admin "argot audit verify --anchor $anchor > /dev/null"
    ask admin "argot audit log --json --before $((${anchor%:*} + 1))"
    ask root 'argot user list --json'
    ask gone '! argot ls 2> /dev/null'
    if ((format >= 2)); then
        ask root 'argot token list --all --json'
        for user in brief rotated revoked; do ask "$user" '! argot ls 2> /dev/null'; done
    fi
    ask rex 'argot policy --json'
    ask rae 'argot review list --all --json'
    ask rex 'argot review list --waiting --json'
    for review in 1 2 3 4 5 6 7; do ask admin "argot review show $review --json"; done
    ask admin 'argot review show 2 --since 1 --json'
    ask bob 'argot log -p --json'
    for revision in 1 2 3 4; do ask admin "argot revision $revision --json"; done
    for database in prod@1 prod dev/alice dev/alice/curves dev/bob review/5; do ask admin "argot ls $database --json"; done
    for database in dev/alice dev/alice/curves dev/bob; do ask admin "argot diff prod $database --json"; done
    ask grid 'argot cat prod:main prod@2:lib/rates prod:policy.toml'
    ask alice 'argot db list --json'
    ask bob 'argot db list --json'
    ask alice 'argot blame prod:lib/rates --json'
    ask alice 'argot dependents lib/rates model --json'
    for user in feed alice bob; do ask "$user" 'argot object list --json'; done
    ask alice 'argot object history Stock ACME --json'
    ask alice 'argot object export Stock'
    ask feed 'argot object export Trade'
    ask feed 'argot object show Stock ACME --as-of 1 --json'
    ask feed 'argot object list Stock --where Spot=120 --json'
    ask grid 'argot run prod:main && argot run prod@2:main'
    ask alice 'argot run dev/alice/curves:curve'
}

start
format=$(cut -d ' ' -f 2 data/FORMAT)
fill > /dev/null
stop
parts=(data tokens)
if ((format >= 2)); then argot backup backup --data data && parts+=(backup); fi
tar --create --gzip --sparse --owner 0 --group 0 --numeric-owner --file "$stores/format-$format.tar.gz" "${parts[@]}"
start
questions > "$stores/format-$format.txt"
stop
