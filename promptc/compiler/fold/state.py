"""Decides which of a template's changeable values can be folded.

A namespace, a list or a generator is folded so long as every change to it is sure to happen. Once
run-time code could change it, or is handed it, the expression that made it is deferred, and the
prompt is folded again.
"""

from jinja2 import nodes

from promptc.compiler.fold.folding import Folding
from promptc.compiler.fold.frames import Frame
from promptc.compiler.fold.values import Dynamic, Value

# Among the deferred: some file calls a method such as `append`, so new containers need marking.
OWNERSHIP = "ownership"


class Watch:
    def __init__(self, fold: Folding) -> None:
        self._fold = fold
        self._site = fold.site
        self._region = fold.region

    def changed(self) -> None:
        if self._fold.region is not self._region:
            self.escaped()

    def escaped(self) -> None:
        self._fold.deferred.add(self._site)


def owned(fold: Folding, fresh: Value, node: nodes.Node, frame: Frame) -> Value:
    """A result that nothing else refers to, made changeable if it is a list or a dict."""
    if OWNERSHIP in fold.deferred and isinstance(fresh, list | dict | Dynamic):
        return fold.apply(("own",), [fresh], node, frame)
    return fresh
