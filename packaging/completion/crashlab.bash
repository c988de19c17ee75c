# shellcheck shell=bash
# The program gives the candidates, one on each line, with a description after a tab. With none, files are offered.
_crashlab() {
    local line=${COMP_LINE:0:COMP_POINT} words candidate
    # Not COMP_WORDS, which is also split at the colon of builtin:NAME and at the sign in --format=json.
    read -ra words <<<"$line"
    [[ $line != *[[:space:]] ]] || words+=("")
    local settled=${words[-1]%"$2"}
    COMPREPLY=()
    while IFS=$'\t' read -r candidate _; do
        COMPREPLY+=("${candidate#"$settled"}")
    done < <("${1/#\~/$HOME}" __complete "${words[@]:1}" 2>/dev/null)
}
complete -o default -F _crashlab crashlab
