"""promptc as a process: pipes, terminals, signals and shells."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

from promptc.cli.main import COMMANDS
from tests.diff.edits import PARTIAL, PROMPT, edit, make_shop

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's devices and signals")
PROMPTC = [sys.executable, "-m", "promptc"]


def run(project, *arguments, env=(), **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **dict(env)}
    return subprocess.run(
        [*PROMPTC, *arguments], cwd=project.root, env=environment, text=True, timeout=60, **options
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_with_an_example(project, command):
    assert f"promptc {command} " in project.run(command, "--help").stdout.partition("Example")[2]


def test_a_mistyped_command_gets_the_nearest(project):
    assert "Did you mean 'build'?" in project.run("biuld").stderr


@pytest.mark.parametrize("arguments", [["build"], ["render", "p", "--each", "rows.csv"]])
def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not(project, arguments):
    make_shop(project).write("rows.csv", "lang,customer,question\n" + "en,a,b\n" * 50)
    reader, writer = os.pipe()
    os.close(reader)
    closed = run(project, *arguments, stdout=writer)
    os.close(writer)
    assert (closed.returncode, closed.stderr) == (2, "")
    with open("/dev/full", "w") as full:  # noqa: PTH123
        failed = run(project, *arguments, stdout=full)
    assert (failed.returncode, failed.stderr) == (2, "error: No space left on device\n")


def test_a_folder_that_cannot_be_written(project):
    project.prompt("Hi")
    project.write("build", "A file.")
    result = project.run("build")
    assert result.exit_code == 2
    assert result.stderr.startswith("error: ")


def test_colour_is_for_terminals_that_want_it(project):
    def on_terminal(**env):
        screen, terminal = os.openpty()
        run(project, "build", stdout=terminal, env=env)
        os.close(terminal)
        with os.fdopen(screen, "rb", buffering=0) as output:
            return output.read(4096)

    make_shop(project)
    assert b"\x1b[" in on_terminal()
    assert b"\x1b[" not in on_terminal(NO_COLOR="1")
    assert "\x1b[" not in project.run("build").stdout


def test_an_ascii_terminal_and_rows_from_a_pipe(project):
    env = {"PYTHONIOENCODING": "ascii"}
    assert run(make_shop(project), "explain", "p", env=env).returncode == 0
    rows = '{"lang": "tr", "customer": "a", "question": "b"}\n' * 300
    result = run(project, "render", "p", "--each", "-", input=rows)
    assert (result.stdout.count("\n"), result.stderr) == (300, "")


@pytest.mark.parametrize("command", ["build", "diff"])
def test_with_nothing_changed_no_heavy_library_is_imported(project, command):
    imports = run(make_shop(project), command, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "click" in modules
    assert not modules & {"jinja2", "rich", "genai_prices", "rapidfuzz"}


def test_the_shell_completes_prompts_and_labels(project):
    make_shop(project).write("promptc.toml", '[labels.p]\nlive = "1"\n')
    assert "_PROMPTC_COMPLETE=bash_complete" in project.run("completion", "bash").stdout
    words = {"COMP_WORDS": "promptc explain p@", "COMP_CWORD": "2"}
    result = run(project, env={"_PROMPTC_COMPLETE": "bash_complete", **words})
    assert result.stdout.split() == ["plain,p@1", "plain,p@live"]


def test_watch_gives_each_edits_verdict_and_outlasts_an_error(project):
    make_shop(project)
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*PROMPTC, "build", "--watch"], cwd=project.root, **output) as process:

        def wait_for(words):
            assert any(words in line for line in process.stdout)

        watchdog = threading.Timer(40, process.kill)
        watchdog.start()
        try:
            wait_for("Watching")
            edit(project, PROMPT, "Be brief", "{{ now() }}")
            wait_for("error[nondeterministic]")
            edit(project, PROMPT, "{{ now() }}", "Be brief")
            wait_for("No prompt changed")
            edit(project, PARTIAL, "Rule 5:", "Law 5:")
            wait_for(f"{PARTIAL}:6: `Rule` changed to `Law`")
            wait_for("Watching")
            process.send_signal(signal.SIGINT)
            assert process.wait() == 0
        finally:
            watchdog.cancel()
            with suppress(ProcessLookupError):
                process.kill()
    assert project.run("build", "--check").exit_code == 0
