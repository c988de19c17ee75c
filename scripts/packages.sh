# shellcheck shell=bash disable=SC2034  # The lists are used by ./dev.
# What ./dev needs, by Debian's package names, and how it is installed.

# Debian 12's default Boost is too old; later releases of Debian and Ubuntu have a recent one.
boost=
if grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release; then
    boost=1.81
fi

build_packages=(g++ cmake ninja-build ccache pkg-config libboost{,-json,-url,-filesystem}"$boost"-dev
    libtomlplusplus-dev libssl-dev libcli11-dev libseccomp-dev libre2-dev libyaml-cpp-dev libarchive-dev catch2
    python3 git)
test_packages=(python3-pytest python3-jsonschema curl ca-certificates)
[[ -x /usr/bin/node ]] || test_packages+=(nodejs)
lint_packages=(clang-format clang-tidy shellcheck python3-venv)
packaging_packages=(dpkg-dev file)
bench_packages=(bubblewrap time nginx-light wrk chromium)

install_missing() {
    if ! command -v apt-get >/dev/null; then
        echo "dev: there is no apt-get here. Going on as if this system's equivalents of these were installed: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    echo "dev: installing with apt-get: ${missing[*]}" >&2
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            echo "dev: that needs root, and there is no sudo here. Install them as root, then run this again." >&2
            exit 1
        fi
        as_root=(sudo)
    fi
    "${as_root[@]}" apt-get update -qq
    # Two Boost versions conflict; with --no-remove apt stops rather than take the other one away.
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -q --no-install-recommends --no-remove "${missing[@]}"
}

# Makes a virtualenv that holds the pinned packages, unless it already does.
install_venv() {
    local python=$1 venv=$2 pins=$3
    cmp -s "$pins" "$venv/installed.txt" && return
    echo "dev: installing with pip into $venv: $(xargs <"$pins")" >&2
    "$python" -m venv --clear "$venv"
    "$venv/bin/pip" install -q -r "$pins"
    cp "$pins" "$venv/installed.txt"
}

install_node_modules() {
    local directory=$1 pins=$2
    cmp -s "$pins" "$directory/installed.json" && return
    command -v npm >/dev/null || install_missing npm
    echo "dev: installing with npm into $directory: what $pins lists" >&2
    mkdir -p "$directory"
    cp "$pins" "$directory/package.json"
    npm install --prefix "$directory" --loglevel=error --no-audit --no-fund --no-package-lock
    cp "$pins" "$directory/installed.json"
}

install_conda_packages() {
    local directory=$1 pins=$2
    cmp -s "$pins" "$directory/installed-conda.txt" && return
    if ! command -v micromamba >/dev/null; then
        echo "dev: what $pins lists comes from conda-forge. Install micromamba, then run this again." >&2
        exit 1
    fi
    echo "dev: installing with micromamba into $directory: $(xargs <"$pins")" >&2
    rm -rf "$directory"
    micromamba create -q -y -p "$PWD/$directory" --override-channels -c conda-forge -f "$pins"
    cp "$pins" "$directory/installed-conda.txt"
}

# Debian's PostgreSQL makes and starts a cluster when it is installed, unless told not to. Tests make their own.
without_system_cluster() (
    local setting=/etc/postgresql-common/createcluster.d/crashlab.conf as_root=()
    if [[ " $* " == *" postgresql "* && ! -d /usr/lib/postgresql ]] && command -v apt-get >/dev/null; then
        ((EUID == 0)) || as_root=(sudo)
        trap '"${as_root[@]}" rm -f "$setting"' EXIT
        "${as_root[@]}" install -D -m 644 /dev/stdin "$setting" <<<"create_main_cluster = false"
    fi
    "$@"
    exit # From inside the function, while the trap can see its variables.
)

# Debian's sshd starts when it is installed, and at every boot, unless this file exists. Tests start their own.
keep_system_sshd_off() {
    local marker=/etc/ssh/sshd_not_to_be_run as_root=()
    if [[ " $* " == *" openssh-server "* && ! -e /usr/sbin/sshd ]] && command -v apt-get >/dev/null; then
        ((EUID == 0)) || as_root=(sudo)
        echo "dev: making $marker, so that the system's sshd stays off; remove it to let sshd run" >&2
        "${as_root[@]}" install -D -m 644 /dev/null "$marker"
    fi
}

# Each folder in tests/clients names a third-party program in packages.txt (Debian), requirements.txt (a virtualenv
# at build/clients/NAME), package.json (build/clients/NAME/node_modules) or conda.txt (build/clients/NAME/bin).
install_client() {
    local python=$1 pins=tests/clients/$2 target=build/clients/$2 packages
    if [[ ! -d $pins ]]; then
        echo "dev: there is no $pins" >&2
        exit 2
    fi
    mkdir -p "$target"
    if [[ -f $pins/packages.txt ]]; then
        mapfile -t packages <"$pins/packages.txt"
        keep_system_sshd_off "${packages[@]}"
        without_system_cluster install_missing "${packages[@]}"
    fi
    if [[ -f $pins/conda.txt ]]; then
        install_conda_packages "$target" "$pins/conda.txt"
    fi
    if [[ -f $pins/requirements.txt ]]; then
        install_missing python3-venv
        install_venv "$python" "$target" "$pins/requirements.txt"
    fi
    if [[ -f $pins/package.json ]]; then
        install_node_modules "$target" "$pins/package.json"
    fi
}
