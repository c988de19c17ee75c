#!/bin/sh
# A new cluster for each trial, on the box's tmpfs.
set -eu
for bin in /usr/lib/postgresql/*/bin; do PATH=$bin:$PATH; done
initdb --pgdata data --username postgres --auth trust --no-sync >/dev/null
echo 'create table refunds (order_id text primary key)' | postgres --single -D data postgres >/dev/null
exec postgres -D data -c unix_socket_directories=
