#!/usr/bin/env bash
# Runs every linter, the quick ones first, and fails at the end if any did. Started by `./dev lint`.
set -uo pipefail
venv_bin=$1
jobs=$2
failed=()

files() {
    git ls-files -z --cached --others --exclude-standard -- "$@"
}

check() {
    echo "lint: $1"
    "${@:2}" || failed+=("$1")
}

check clang-format xargs -0 clang-format --dry-run --Werror < <(files '*.[ch]' '*.[ch]pp')
check shellcheck xargs -0 shellcheck --external-sources \
    < <(files dev .ci/run '*.sh' '*.bash' packaging/debian packaging/apparmor/install)
# It reads action.yml too, as a workflow uses the action.
check actionlint build/actionlint/bin/actionlint
check "ruff check" "$venv_bin/ruff" check --quiet
check "ruff format" xargs -0 "$venv_bin/ruff" format --quiet --diff --force-exclude < <(files '*.py')
# One at a time, since separate programs may share a module name. The examples need their frameworks' types, so
# tests/e2e/test_frameworks.py checks them where those are installed.
check mypy xargs -0 -n 1 "$venv_bin/mypy" --no-error-summary < <(files '*.py' ':!tests' ':!examples')
check clang-tidy "$venv_bin/python" scripts/tidy.py "$jobs"

if ((${#failed[@]} > 0)); then
    printf 'lint: %s failed\n' "${failed[@]}" >&2
    exit 1
fi
