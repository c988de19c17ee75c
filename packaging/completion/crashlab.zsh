#compdef crashlab
# The program gives the candidates, one on each line, with a description after a tab. With none, files are offered.
local -a candidates=(${(f)"$(${~words[1]} __complete "${(@)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
if (( $#candidates )); then
    candidates=("${(@)candidates//:/\\:}")
    candidates=("${(@)candidates/$'\t'/:}")
    _describe crashlab candidates
else
    compset -P '--*='
    _files
fi
