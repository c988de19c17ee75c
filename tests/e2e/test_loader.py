"""Plugins in plain C, sound and broken, beside a copy of the program."""

import subprocess

import pytest
from harness import REPOSITORY, copy_program

SOURCE = """
#include <crashlab/abi/assertion.h>
#include <crashlab/abi/plugin.h>
#include <string.h>

static crashlab_status give(crashlab_sink sink, const char* text) {
    sink.write(sink.context, (crashlab_bytes){text, strlen(text)});
    return CRASHLAB_OK;
}
static crashlab_status plan(crashlab_bytes settings, crashlab_sink sink) {
    return give(sink, "{\\"expectation\\": \\"Anything.\\"}");
}
static crashlab_status judge(crashlab_bytes settings, const crashlab_evidence* evidence, crashlab_sink sink) {
    return give(sink, "{\\"outcome\\": \\"passed\\"}");
}
static const crashlab_assertion table = {sizeof table, "{}", plan, judge};
static void attach(const crashlab_host* host) {}
static const void* find(const char* id) { return strcmp(id, CRASHLAB_ASSERTION) == 0 ? &table : NULL; }
const crashlab_plugin crashlab_plugin_entry = {
    CRASHLAB_ABI_MAJOR, CRASHLAB_ABI_MINOR, sizeof(crashlab_plugin), "mine", "7", attach, find};
"""


def run_with(lab, source):
    lab.program = copy_program(lab.root / "installed")
    library = lab.root / "installed/lib/crashlab/plugins/mine.so"
    compile_c = ["cc", "-std=c11", "-shared", "-fPIC", "-I", REPOSITORY / "sdk/include", "-xc", "-", "-o", library]
    subprocess.run(compile_c, input=source, text=True, check=True)
    return lab.shell("true", '[[assertions]]\nuse = "mine"')


def test_a_plain_c_plugin_runs_and_is_recorded(lab):
    run = run_with(lab, SOURCE)
    assert run.outcomes["mine"] == "passed"
    assert {"id": "mine", "version": "7"} in run.facts["trial"]["plugins"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("crashlab_plugin_entry", "other", "mine.so: it does not export"),
        ("CRASHLAB_ABI_MAJOR,", "9,", "built for ABI 9."),
        ("CRASHLAB_ABI_MINOR,", "99,", ".99, and this program has"),
        ('"mine"', '"yours"', "not its file's name"),
        ("attach, find}", "attach}", "incomplete"),
        ("sizeof table", "8", "too short"),
        ("attach(const crashlab_host* host) {}", "attach(const crashlab_host* host) { void gone(); gone(); }", "gone"),
        ("passed", "splendid", "splendid"),
    ],
)
def test_a_broken_plugin_is_an_error_that_names_the_cause(lab, old, new, cause):
    run = run_with(lab, SOURCE.replace(old, new))
    assert run.code == 2
    assert cause in run.stdout + run.stderr


def test_the_abi_headers_compile_together_as_c():
    include = REPOSITORY / "sdk/include"
    source = "".join(f'#include "{path}"\n' for path in sorted(include.glob("crashlab/abi/*.h")))
    strict_c = ["cc", "-std=c11", "-pedantic", "-Werror", "-fsyntax-only", "-I", include, "-xc", "-"]
    assert subprocess.run(strict_c, input=source, text=True, check=False).returncode == 0
