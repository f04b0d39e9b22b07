"""Writes random templates. Each expression has a type, so that most of them render."""

VALUES = {
    "text": ["", "a", "Bc d", " <é> ", "x\ny\n", "7"],
    "number": [0, 1, 2, 3, -1, 2.5, True],
    "texts": [[], ["b"], ["b", "A", "b"], ["x y", "", "<"]],
    "numbers": [[], [2], [3, 1, 2], [0, 0, 5, 1]],
    "rows": [
        [],
        [{"k": "a", "n": 1}],
        [{"k": "b", "n": 2}, {"k": "A", "n": 0}, {"k": "b", "n": 3}],
    ],
    "table": [{}, {"a": 1}, {"z": 2, "a": 0, "Bc d": 5}],
    "flag": [True, False],
}
# A name starts with its type, whether it is given, set, a parameter or a loop's.
NAMES = {kind: [f"{kind}{n}" for n in range(2)] for kind in VALUES}

EXPRESSIONS = {
    "text": [
        *("'q'", "'two\\nlines'", "(<text> ~ <any>)", "(<text> + <text>)", "<text>|upper"),
        *("<text>|trim", "<text>|title", "<text>|indent(2)", "<text>|center(5)", "<text>|e"),
        *("<text>|replace('a', <text>)", "<text>|truncate(4, true, '.', 0)", "<text>|wordwrap(2)"),
        *(
            "<text>[1:]",
            "<text>.strip()",
            "<text>|string|reverse",
            "<any>|string",
            "<table>|tojson",
        ),
        *("<texts>|join(<text>)", "<rows>|join(',', attribute='k')", "<texts>|first|default('-')"),
        *(
            "<texts>|map('upper')|join",
            "'%s-%r'|format(<any>, <text>)",
            "'{}:{:>3}'.format(<any>, <text>)",
        ),
        *("(<text> or <text>)", "(<text> and <text>)", "(<text> if <flag> else <text>)"),
        *("(<text> if <flag>)|default('none')", "(<text> * 2)", "ns.t", "turn.next()", "comma()"),
        *(
            "m(<text>)",
            "m(text1=<text>, text0=<text>)",
            "down(<number>)",
            "bump()",
            "lib.wrap(<text>)",
        ),
        *("<table>|urlencode", "<table>|xmlattr", "lazy|join", "lazy|first|default('end')"),
    ],
    "number": [
        *(
            "1",
            "0",
            "(<number> + <number>)",
            "(<number> - 1)",
            "(<number> * <number>)",
            "-<number>",
        ),
        *("(<number> % 2)", "(<number> // 2)", "(<number> / 4)", "<number>|abs", "<number>|round"),
        *(
            "<texts>|length",
            "<text>|length",
            "<text>|int",
            "<numbers>|sum",
            "<numbers>|max|default(0)",
        ),
        *("<rows>|sum(attribute='n')", "<table>.get(<text>, 9)", "<table>[<text>]|default(8)"),
        *("ns.n", "mine|length", "(<number> if <flag> else <number>)", "<text>.count('a')"),
    ],
    "flag": [
        *("true", "false", "(not <any>)", "(<number> > <number>)", "(0 <= <number> < <number>)"),
        *(
            "(<text> == <text>)",
            "(<text> in <texts>)",
            "(<text> not in <table>)",
            "(<any> is string)",
        ),
        *(
            "(<flag> and <flag>)",
            "(<flag> or <flag>)",
            "(<any> is mapping)",
            "(<any> is sameas true)",
        ),
        *(
            "(<table>.a is defined)",
            "(<number> is odd)",
            "<text>.startswith(<text>)",
            "(<text> in mine)",
        ),
    ],
    "texts": [
        *("[<text>, <text>]", "[]", "<texts>|sort", "<texts>|unique|list", "<texts>|select|list"),
        *("(<texts> + [<text>])", "<text>.split()", "<table>|list", "<texts>[::-1]", "mine"),
        *("<rows>|map(attribute='k')|list", "<rows>|map(attribute='no', default=<text>)|list"),
    ],
    "numbers": [
        *(
            "[1, 2]",
            "[<number>, 3]",
            "range(<number>|int % 4)|list",
            "<numbers>|reject('odd')|list",
        ),
        *("<table>.values()|list", "<numbers>|reverse|list", "<texts>|map('length')|list"),
    ],
    "rows": [
        *("[{'k': <text>, 'n': <number>}]", "<rows>|selectattr('n', 'gt', <number>)|list"),
        *("<rows>|sort(attribute='k')", "<rows>|groupby('k')|map(attribute='list')|sum(start=[])"),
    ],
    "table": ["{'a': <number>}", "dict(<table>, b=<number>)", "{<text>: 1, 'z': 2}", "notes"],
}
STATEMENTS = [
    *("word ", "line\n", "\n", "  ", "{{ <any> }}", "{{ <text> }}", "{{- <text> -}}", "{# c #}"),
    *("{% set <name> = <same> %}",) * 3,
    *("{% if <any> %}<body>{% endif %}", "{% if <flag> -%}<body>{%- else %}<body>{% endif %}") * 2,
    "{% if <flag> %}<body>{% elif <any> %}<body>{% else %}<body>{% endif %}",
    "{% for text0 in <texts> %}<loop>{% endfor %}",
    "{% for number0 in <numbers> if <flag> %}<loop>{% endfor %}",
    "{% for number1 in <numbers>|select %}<loop>{% else %}<body>{% endfor %}",
    "{% for text1, number0 in <table>.items() if <flag> %}<loop>{% else %}<body>{% endfor %}",
    "{% for row in <rows> %}{{ row.k }}<loop>{% endfor %}",
    "{% for n in <numbers> recursive %}{{ loop.depth }}<scope>"
    "{% if n > 0 and loop.depth < 3 and <flag> %}{{ loop([n - 1]) }}{% endif %}{% endfor %}",
    "{% with text0 = <text>, text1 = <text> %}<body>{% endwith %}",
    "{% set text1, number1 = <text>, <number> %}",
    "{% set text0 %}<scope>{% endset %}",
    "{% set text1 | trim %}<scope>{% endset %}",
    "{% filter upper %}<scope>{% endfilter %}",
    "{% call(text1) twice(<text>) %}<scope>{% endcall %}",
    *("{% set ns.n = <number> %}", "{% set ns.t = <text> %}"),
    # With no bound, a loop over `mine` would never end.
    "{% do mine.append(<text>) if mine|length < 9 %}",
    *("{% set _ = notes.update({<text>: <number>}) %}", "{% include 'part' %}"),
    "{% include 'part' if <flag> else 'other' %}",
    "{% include 'child' %}",
    "{% include 'tree' %}",
    "{% from ('lib' if <flag> else 'lib2') import wrap, mark %}{{ wrap(<text>) }}{{ mark }}",
    "{% import 'lib' as lib %}{% if <flag> %}{% import 'lib2' as lib %}{% endif %}",
    "{% import 'open' as open with context %}{{ open.text0 | default('') }}{{ open.show() }}",
]
IN_LOOP = [
    *(f"{{{{ loop.{name} }}}}" for name in ("index", "first", "last", "revindex0", "length")),
    *(
        "{{ loop.previtem|default('^') }}",
        "{{ loop.cycle(<text>, 'b') }}",
        "{{ loop.changed(<any>) }}",
    ),
    *("{% if <flag> %}{% break %}{% endif %}", "{% if <flag> %}<body>{% continue %}{% endif %}"),
]
PRELUDE = (
    "{% import 'lib' as lib %}{% set ns = namespace(n=0, t='') %}{% set mine = [] %}"
    "{% set notes = {} %}{% set turn = cycler('l', 'r') %}{% set comma = joiner() %}"
    "{% set lazy = texts0|map('lower') %}"
    "{% macro bump() %}{% set ns.n = ns.n + 1 %}+{% endmacro %}"
    "{% macro down(n) %}{% if 0 < n < 4 %}{{ n }}{{ down(n - 1) }}{% endif %}{% endmacro %}"
    "{% macro twice(a) %}{{ caller(a) }}{% if flag0 %}{{ caller('z') }}{% endif %}{% endmacro %}"
    "{% macro m(text0, text1=text0 ~ '!') %}<scope>{% endmacro %}"
)
PARTIALS = {
    "other": "<scope>",
    "part": "<scope>",
    "lib": "{% set mark = '*' %}{% macro wrap(a) %}{{ mark }}{{ a }}{{ mark }}{% endmacro %}",
    "lib2": "{% set mark = '#' %}{% macro wrap(a) %}({{ a }}){% endmacro %}",
    "tree": "{% with %}<scope>{% endwith %}{% if 0 < number0 < 4 %}"
    "{% set number0 = number0 - 1 %}{% include 'tree' %}{% endif %}",
    "open": "<scope>{% macro show() %}{{ <text> }}{% endmacro %}",
    "parent": "[{% block a %}<scope>{% endblock %}{% for text0 in <texts> %}"
    "{% block b scoped %}{{ text0 }}{% endblock %}{% endfor %}]",
    "child": "{% extends 'parent' %}{% set text1 = <text> %}"
    "{% block a %}<scope>{{ super() }}{% endblock %}",
}
# What a macro's own body, or a partial, must leave out if it is not to call itself.
_CALLS = ("m(", "{% include", "{% import", "{% from")


class Grammar:
    def __init__(self, random):
        self.random = random
        self.leaf = False

    def prompt(self, bodies):
        """A prelude, that many bodies, and the partials."""
        self.leaf = True
        partials = {name: self.expand(text, 1, False) for name, text in PARTIALS.items()}
        prelude = self.expand(PRELUDE, 1, False)
        self.leaf = False
        return prelude, [self.expand("<scope>", 3, False) for _ in range(bodies)], partials

    def expand(self, pattern, depth, in_loop):
        kind = self.random.choice(list(VALUES))
        head, *holes = pattern.replace("<= ", "\0= ").replace("< ", "\0 ").split("<")
        parts = [head]
        for hole in holes:
            name, _, rest = hole.partition(">")
            parts += [self.fill(kind if name == "same" else name, kind, depth, in_loop), rest]
        return "".join(parts).replace("\0", "<")

    def fill(self, hole, kind, depth, in_loop):
        if hole == "name":
            return self.random.choice(NAMES[kind])
        if hole in ("body", "loop", "scope"):
            in_loop = hole == "loop" or (in_loop and hole == "body")
            options = STATEMENTS + IN_LOOP * in_loop
            if depth <= 0:
                options = [
                    o for o in options if not any(h in o for h in ("<body", "<loop", "<scope"))
                ]
            count = self.random.randint(1, 3)
            return "".join(
                self.expand(self.pick(options), depth - 1, in_loop) for _ in range(count)
            )
        wanted = self.random.choice(list(VALUES)) if hole == "any" else hole
        if depth < -2 or self.random.random() < 0.5:
            return self.random.choice(NAMES[wanted])
        return f"({self.expand(self.pick(EXPRESSIONS[wanted]), min(depth, 0) - 1, False)})"

    def pick(self, options):
        return self.random.choice([o for o in options if not (self.leaf and o.startswith(_CALLS))])
