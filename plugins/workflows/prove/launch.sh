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

run_sql() {
    psql --quiet --no-psqlrc --set ON_ERROR_STOP=1 "$@" >/dev/null
}

# The app's user is not the cluster's first, which could not give up its rights.
start_postgres() {
    initdb --pgdata /tmp/postgres --username crashlab_admin --auth trust --encoding UTF8 --no-sync >/dev/null
    postgres -D /tmp/postgres -F -p "$PGPORT" -k /tmp >/tmp/postgres.log 2>&1 &
    until pg_isready --quiet --username crashlab_admin --dbname postgres; do
        kill -0 $! 2>/dev/null || {
            cat /tmp/postgres.log
            exit 1
        }
        sleep 0.01
    done
    run_sql --username crashlab_admin --dbname postgres <<SQL
create role "$PGUSER" superuser login createdb createrole;
$([ "$PGDATABASE" = postgres ] || echo "create database \"$PGDATABASE\";")
alter database "$PGDATABASE" owner to "$PGUSER";
SQL
}

# Migrations may need a superuser, but no row-level policy binds one. The user may still switch to the roles that they
# made. It does not inherit from them, or each one's policies would let it in.
demote_user() {
    run_sql <<'SQL'
select format('grant %I to current_user', rolname) from pg_roles
    where rolname !~ '^pg_' and not rolsuper and not pg_has_role(oid, current_user, 'member') \gexec
select 'alter schema public owner to current_user' from pg_namespace where nspname = 'public' \gexec
alter role current_user nosuperuser nobypassrls noinherit;
SQL
}

act_as_role() {
    run_sql --command "set role \"$1\"; reset role; alter role current_user set role = \"$1\""
}

# Some migration tools keep the way back in the same file.
forward_part() {
    sed -E '/^-- *(migrate:down|\+goose Down|\+migrate Down|Down( Migration)?)\s*$/,$d' "./$1"
}

apply_to_postgres() {
    echo "applying $1"
    forward_part "$1" | run_sql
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
