# shellcheck shell=sh
# Comes before the commands that a recipe is turned into.
set -e

# Tells the lab how far the start has come.
phase() {
    echo "[crashlab] $1"
}

need() {
    command -v "$1" >/dev/null || {
        echo "$1 is not in the box; install it, or give an --image that has it"
        exit 1
    }
}

# An image keeps its packages wherever it was built.
link_image_modules() {
    for modules in "${NODE_PATH%%:*}" /app/node_modules /usr/src/app/node_modules /usr/local/lib/node_modules; do
        if [ -d "$modules/express" ]; then
            ln -s "$modules" node_modules
            PATH=$modules/.bin:$PATH
            return
        fi
    done
}

find_postgres() {
    for programs in /usr/lib/postgresql/*/bin; do
        PATH=$programs:$PATH
    done
    need initdb
}

start_postgres() {
    initdb --pgdata /tmp/postgres --username "$PGUSER" --auth trust --encoding UTF8 --no-sync >/dev/null
    postgres -D /tmp/postgres -F -p "$PGPORT" -k /tmp >/tmp/postgres.log 2>&1 &
    until pg_isready --quiet --dbname postgres; do
        kill -0 $! 2>/dev/null || {
            cat /tmp/postgres.log
            exit 1
        }
        sleep 0.01
    done
    [ "$PGDATABASE" = postgres ] || createdb "$PGDATABASE"
}

# Some migration tools keep the way back in the same file.
forward_part() {
    sed -E '/^-- *(migrate:down|\+goose Down|\+migrate Down|Down( Migration)?)\s*$/,$d' "./$1"
}

apply_to_postgres() {
    echo "applying $1"
    forward_part "$1" | psql --quiet --no-psqlrc --set ON_ERROR_STOP=1 >/dev/null
}

# A checkout lacks a directory that held only the database. If it cannot be made, the app will say so.
make_room_for() {
    [ -d "${1%/*}" ] || mkdir -p -- "$(dirname -- "$1")" 2>/dev/null || true
}

apply_to_sqlite() {
    echo "applying $1"
    if command -v sqlite3 >/dev/null; then
        forward_part "$1" | sqlite3 -bail "$2" >/dev/null
    else
        forward_part "$1" |
            python3 -I -S -c 'import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.stdin.read())' "$2"
    fi
}
