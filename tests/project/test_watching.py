import queue
import shutil
import threading

from promptc.project.watching import watch


def test_each_kind_of_save_is_seen(project):
    project.prompt("one")
    saves = [
        lambda: project.prompt("two"),
        lambda: project.write("promptc.toml", "source = "),
        lambda: project.write("promptc.toml", "source = 'other'"),
        lambda: project.write("other/p.prompt.j2", "one"),
        lambda: project.write("other/deep/partial.md", "one"),
        lambda: shutil.rmtree(project.root / "other"),
    ]
    seen = queue.Queue()

    def save_between_changes():
        changes = watch(project.root)
        next(changes)
        for save in saves:
            save()
            seen.put(next(changes))

    threading.Thread(target=save_between_changes, daemon=True).start()
    assert [seen.get(timeout=20) for _ in saves] == [None] * len(saves)


def test_what_a_build_or_an_editor_writes_is_not_a_save(project):
    project.write("promptc.toml", "source = '.'")
    changes = watch(project.root)
    next(changes)
    for name in ("build/p@1.json", ".promptc/compiled", ".p.prompt.j2.swp", "p.prompt.j2~"):
        project.write(name, "x")
    save = threading.Timer(0.6, project.write, ["p.prompt.j2", "x"])
    save.start()
    next(changes)
    assert (project.root / "p.prompt.j2").exists()
    save.join()
