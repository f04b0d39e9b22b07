import errno
import os
import shutil
import signal
import stat
from pathlib import Path

import pytest

import promptc
from promptc.project.build import compile_project
from promptc.project.config import ProjectError, find_project
from promptc.project.output import check_build
from tests.project.driving import build, contents, finish, start

NAMES = ("a", "b", "deep/c")


def write_prompts(project, word, names=NAMES):
    for name in names:
        project.prompt(f"{word} {name} " + "x" * 3000, name=name)


def loaded_words(project, names=NAMES):
    prompts = promptc.load(project.root / "build")
    return {prompts[name].render().text.split()[0] for name in names}


def check(project):
    found = find_project(project.root)
    return check_build(found, compile_project(found))


def test_a_build_touches_only_what_changed(project):
    write_prompts(project, "old")
    build(project)
    untouched = (project.root / "build/b@1.json").stat()
    write_prompts(project, "new", ["a", "d"])
    shutil.rmtree(project.root / "prompts/deep")
    before = contents(project.root)
    assert check(project) == (["a@1.json", "manifest.json"], ["d@1.json"], ["deep/c@1.json"])
    assert contents(project.root) == before
    assert build(project) == (
        ["a@1.json", "d@1.json", "manifest.json"],
        ["b@1.json"],
        ["deep/c@1.json"],
    )
    assert (project.root / "build/b@1.json").stat().st_ino == untouched.st_ino
    assert not (project.root / "build/deep").exists()
    assert check(project) == ([], [], [])


def test_a_failed_build_writes_nothing(project):
    write_prompts(project, "old")
    build(project)
    write_prompts(project, "new")
    project.prompt("{{ now() }}", name="z")
    before = contents(project.root)
    assert project.run("build").exit_code == 1
    assert contents(project.root) == before


def test_the_files_of_other_tools_are_never_touched(project):
    write_prompts(project, "old")
    build(project)
    artifact = (project.root / "build/a@1.json").read_bytes()
    others = {
        "lib/app.py": b"",
        "icon@2x.json": b'{"format": 1}',
        "deep/notes.txt": b"mine",
        "lib/app/build/a@1.json": artifact,
        "a@1.backup.json": artifact.replace(b"old", b"idea"),
        ".gitattributes": b"*.png binary\n",
    }
    for name, data in others.items():
        project.write(f"build/{name}", data)
    for name in ("a", "deep/c"):
        (project.root / f"prompts/{name}.prompt.j2").unlink()
    assert build(project).removed == ["a@1.json", "deep/c@1.json"]
    assert others.items() <= contents(project.root / "build").items()


@pytest.mark.parametrize("name", ["manifest.json", "a@1.json", "deep", "b@1.json/inner"])
def test_a_foreign_file_in_the_way_stops_the_build(project, name):
    write_prompts(project, "old")
    project.write(f"build/{name}", '{"name": "web app"}')
    with pytest.raises(ProjectError, match="in the way"):
        build(project)
    assert contents(project.root / "build") == {name: b'{"name": "web app"}'}


def test_a_link_in_the_build_folder_is_not_written_through(project, tmp_path):
    write_prompts(project, "old")
    (project.root / "build").mkdir()
    (tmp_path / "elsewhere").mkdir()
    (project.root / "build/deep").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(ProjectError, match="in the way"):
        build(project)
    assert contents(tmp_path / "elsewhere") == {}


@pytest.mark.parametrize("name", ["build/manifest.json", "build/a@1.json", ".promptc/compiled"])
@pytest.mark.parametrize(
    "damage",
    [lambda d: b"", lambda d: d[: len(d) // 2], lambda d: b"junk", lambda d: d.replace(b"1", b"2")],
)
def test_the_next_build_repairs_any_damage(project, name, damage):
    write_prompts(project, "old")
    build(project)
    whole = contents(project.root / "build")
    project.write(name, damage((project.root / name).read_bytes()))
    build(project)
    assert contents(project.root / "build") == whole


def test_artifacts_are_readable_by_other_users(project):
    write_prompts(project, "old")
    finish(start(project.root, umask=0o077))
    for path in (project.root / "build", *(project.root / "build").rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) == (0o755 if path.is_dir() else 0o644)


def test_a_full_disk_changes_nothing(project, monkeypatch):
    write_prompts(project, "old")
    build(project)
    before = contents(project.root / "build")
    write_prompts(project, "new")
    write_bytes, room = Path.write_bytes, iter([True, True, False])

    def fill_up(path, data):
        if not next(room):
            write_bytes(path, data[:100])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write_bytes(path, data)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(ProjectError, match="No space left"):
        build(project)
    assert contents(project.root / "build") == before


# Compiles once. Then, for each step that writing takes, forks a writer that is killed at that step.
KILLER = """
import itertools, os, pathlib, shutil, signal, sys
from promptc.project.build import compile_project
from promptc.project.config import find_project
from promptc.project.output import write_build

root = pathlib.Path.cwd()
project = find_project(root)
built = compile_project(project)
for step in itertools.count():
    shutil.copytree(root, root.with_name("before"))
    if not (writer := os.fork()):
        steps = itertools.count()
        def die(event, arguments):
            changes = event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.chmod")
            if (changes or (event == "open" and "w" in str(arguments[1]))) and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(die)
        write_build(project, built)
        os._exit(0)
    if not os.waitpid(writer, 0)[1]:
        break
    root.rename(root.with_name(f"killed-{step}"))
    root.with_name("before").rename(root)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_build_killed_at_any_step_leaves_whole_prompts_and_is_repaired(project, tmp_path):
    write_prompts(project, "old", [*NAMES, "gone/g"])
    build(project)
    write_prompts(project, "new", [*NAMES, "added"])
    shutil.rmtree(project.root / "prompts/gone")
    finish(start(project.root, "-c", KILLER))
    finished, states = contents(project.root / "build"), set()
    for project.root in tmp_path.glob("killed-*"):
        states.add(frozenset(loaded_words(project)))
        assert loaded_words(project, project.manifest()["prompts"]) <= {"old", "new"}
        build(project)
        assert contents(project.root / "build") == finished
        assert not list((project.root / "build").glob(".promptc*"))
    assert states == {frozenset({"old"}), frozenset({"old", "new"}), frozenset({"new"})}


REBUILDER = """
import pathlib, sys
from promptc.compiler.sources import MemoryStore
from promptc.project.build import compile_project
from promptc.project.config import find_project
from promptc.project.output import write_build

project = find_project(pathlib.Path.cwd())
sources = {f"{name}.prompt.j2": f"{sys.argv[1]} {'x' * 50_000}".encode() for name in sys.argv[2:]}
builds = [compile_project(project, store=store) for store in (None, MemoryStore(sources))]
for built in builds * 25:
    write_build(project, built)
"""


def test_builds_at_once_never_show_an_application_a_torn_file(project):
    write_prompts(project, "old")
    build(project)
    writers = [start(project.root, "-c", REBUILDER, word, *NAMES) for word in ("one", "two")]
    while any(writer.poll() is None for writer in writers):
        assert loaded_words(project) <= {"old", "one", "two"}
    for writer in writers:
        finish(writer)
    assert loaded_words(project) in ({"one"}, {"two"})


# Gets as far as its first result, names its workers, and dies.
ABANDONER = """
import multiprocessing, os, pathlib, signal
from promptc.project.build import compile_project
from promptc.project.config import find_project

def die(done, total):
    print(len(multiprocessing.active_children()), flush=True)
    os.kill(os.getpid(), signal.SIGKILL)

os.sched_getaffinity = lambda _: {0, 1}
compile_project(find_project(pathlib.Path.cwd()), progress=die)
"""


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs Linux")
def test_workers_end_with_a_killed_build(project):
    write_prompts(project, "old", [f"p{n}" for n in range(100)])
    # The workers hold the pipe open, so this returns only once they are gone.
    assert finish(start(project.root, "-c", ABANDONER), -signal.SIGKILL).split() == ["2"]
