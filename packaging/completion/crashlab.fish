# The program gives the candidates, one on each line, with a description after a tab. With none, files are offered.
function __crashlab_complete
    set -l words (commandline --tokenize --current-process --cut-at-cursor)
    set -l current (commandline --current-token --cut-at-cursor)
    set -l candidates ($words[1] __complete $words[2..] "$current" 2>/dev/null)
    if set -q candidates[1]
        printf '%s\n' $candidates
    else
        __fish_complete_path "$current"
    end
end
complete --command crashlab --no-files --arguments '(__crashlab_complete)'
