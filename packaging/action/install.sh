#!/usr/bin/env bash
# The action's first step: unpacks $PACKAGE, or else the release, and puts the program on PATH.
set -euo pipefail
work=$(mktemp -d "$RUNNER_TEMP/crashlab.XXXXXX")

if [[ -z $PACKAGE ]]; then
    version=$(sed -n 's/^project(Crashlab VERSION \([0-9.]*\).*/\1/p' "$GITHUB_ACTION_PATH/CMakeLists.txt")
    name=crashlab-$version-linux-$(uname -m).tar.gz
    gh release download "v$version" --repo "$REPOSITORY" --dir "$work" --pattern "$name" --pattern SHA256SUMS
    (cd "$work" && sha256sum --check --ignore-missing SHA256SUMS)
    PACKAGE=$work/$name
fi
tar --extract --gzip --strip-components=1 --directory "$work" <"$PACKAGE"

if ((EUID != 0)) && grep -qsx 1 /proc/sys/kernel/apparmor_restrict_unprivileged_userns; then
    sudo "$work/share/crashlab/apparmor/install"
fi
echo "$work/bin" >>"$GITHUB_PATH"
