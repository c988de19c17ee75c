#!/usr/bin/env bash
# The action's second step: runs $COMMAND on $SCENARIOS, and ends with the program's exit code.
set -euo pipefail
if [[ $COMMAND != test && $COMMAND != explore ]]; then
    echo "the input \`command\` must be test or explore" >&2
    exit 2
fi
mapfile -t paths < <(grep . <<<"$SCENARIOS")
mapfile -t flags < <(grep . <<<"$ARGUMENTS")
reports=$(mktemp -d "$RUNNER_TEMP/crashlab-reports.XXXXXX")
echo "reports=$reports" >>"$GITHUB_OUTPUT"

# The report quotes the agent, whose words the runner must not take for workflow commands.
token=$(</proc/sys/kernel/random/uuid)
echo "::stop-commands::$token"
code=0
crashlab "$COMMAND" --format text --output "$reports/evidence" --junit "$reports/junit.xml" \
    --html "$reports/report.html" "${flags[@]}" -- "${paths[@]}" 2>&1 || code=$?
echo "::$token::"

verdicts=(passed failed error inconclusive unsupported skipped)
echo "verdict=${verdicts[code]:-error}" >>"$GITHUB_OUTPUT"
exit "$code"
