"""The lab's peak memory over 1,000 trials and over many more: 100,000, or $CRASHLAB_BENCH_TRIALS.

The larger run of `test` leaves about 30 kB on disk for each trial until it has been measured.
"""

import json
import os
import shutil

from measure import Result, peak_megabytes

FEW = 1000
MANY = int(os.environ.get("CRASHLAB_BENCH_TRIALS", "100000"))
FILES = 40
# It survives four faults in one trial, which makes for more schedules than are ever run.
WRITER = f"for n in $(seq {FILES}); do for try in 1 2 3 4 5; do echo $n > file-$n && break; done; done"


def run(program, scratch):
    (scratch / "true.toml").write_text('[agent]\ncommand = ["true"]\n')
    (scratch / "writer.toml").write_text(f"[agent]\ncommand = {json.dumps(['sh', '-c', WRITER])}\n")

    def peak(command, trials):
        megabytes = peak_megabytes([program, *command, str(trials), "--output=run"], check=False)
        ran = json.loads((scratch / "run/summary.json").read_text())["counts"]
        assert ran == {"passed": trials}, f"{command} gave {ran}"
        shutil.rmtree(scratch / "run")
        return megabytes

    for name, command in {
        "test": ["test", "true.toml", "--repeat"],
        "a wide search": ["explore", "writer.toml", f"--repeat={MANY // FILES + 1}", "--max-trials"],
        "a deep search": ["explore", "writer.toml", "--depth=4", "--max-trials"],
    }.items():
        few, many = peak(command, FEW), peak(command, MANY)
        yield Result(f"{name}, {many:.1f} MB at {MANY} trials against {few:.1f} MB at {FEW}", many / few, 1.2, "x")
