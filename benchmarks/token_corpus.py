"""Gathers varied text for the token estimator, from Debian and Python packages and from a seed."""

import base64
import csv
import gettext
import gzip
import io
import json
import random
import re
import string
import subprocess
import sysconfig
import uuid
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

SAMPLE_CHARACTERS = 2500
SAMPLES_PER_KIND = 160

# The games hold everyday narrative, translated by people; the rest is technical.
DEBIAN_PACKAGES = (
    *("wesnoth-1.16-httt", "wesnoth-1.16-tsg", "wesnoth-1.16-sotbe", "freeciv-data", "fortunes"),
    *("manpages-tr", "libglib2.0-data", "git", "base-files", "iso-codes", "libc6-dev"),
)
LANGUAGES = {
    "Turkish": ["tr"],
    "German": ["de"],
    "Other Latin script": ["fr", "es", "it", "pt_BR", "nl", "pl", "cs", "fi", "id", "vi"],
    "Cyrillic": ["ru", "uk", "bg"],
    "Chinese, Japanese, Korean": ["zh_CN", "zh_TW", "ja", "ko"],
    "Arabic": ["ar", "fa"],
    "Greek, Hebrew, Indic, Thai": ["el", "he", "hi", "bn", "ta", "th"],
}

# A kind of text, the name of its source, and the text.
Document = tuple[str, str, str]


class Sample(NamedTuple):
    kind: str
    source: str
    text: str

    @property
    def held_out(self) -> bool:
        """A whole source is held out or none of it, so that no sample has a fitted neighbour."""
        return zlib.crc32(self.source.encode()) % 3 == 0


def gather(folder: Path) -> list[Sample]:
    """Samples of every kind. Debian's packages are unpacked in `folder`, not installed."""
    debian = _unpack(folder)
    packages = Path(sysconfig.get_path("purelib"))
    documents = [
        *_translations(debian),
        *_prose(debian),
        *_files(debian, packages),
        *_json(debian, packages),
        *_generated(random.Random(0)),
    ]
    chance = random.Random(0)
    by_kind: dict[str, list[Sample]] = {}
    for kind, source, text in documents:
        starts = range(0, len(text) - SAMPLE_CHARACTERS + 1, SAMPLE_CHARACTERS)
        # Long sources count for more than short ones, but do not drown them.
        for start in chance.sample(starts, round(len(starts) ** 0.7)):
            sample = Sample(kind, source, text[start : start + SAMPLE_CHARACTERS])
            by_kind.setdefault(kind, []).append(sample)
    return [
        sample
        for samples in by_kind.values()
        for sample in chance.sample(samples, min(len(samples), SAMPLES_PER_KIND))
    ]


def _unpack(folder: Path) -> Path:
    root = folder / "debian"
    if not root.exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", *DEBIAN_PACKAGES], cwd=folder, check=True)
        for package in folder.glob("*.deb"):
            subprocess.run(["dpkg", "--extract", package, root], check=True)
    return root


def _read(root: Path, *patterns: str) -> Iterator[tuple[str, str]]:
    for pattern in patterns:
        for path in sorted(root.glob(pattern)):
            if path.is_file() and not path.is_symlink():
                data = path.read_bytes()
                data = gzip.decompress(data) if path.suffix == ".gz" else data
                yield path.relative_to(root).as_posix(), data.decode(errors="ignore")


def _translations(debian: Path) -> Iterator[Document]:
    for kind, languages in LANGUAGES.items():
        for language in languages:
            for path in sorted(debian.glob(f"**/{language}/LC_MESSAGES/[!i]*.mo")):
                with path.open("rb") as file:
                    catalogue = gettext.GNUTranslations(file)._catalog
                sentences = [key for key in catalogue if isinstance(key, str) and len(key) > 50]
                random.Random(0).shuffle(sentences)
                source = f"{language}/{path.name}"
                yield kind, source, _paragraphs([catalogue[key] for key in sentences])
                if language == "de":
                    yield "English prose", source, _paragraphs(sentences)


def _paragraphs(sentences: list[str]) -> str:
    return "\n\n".join(" ".join(sentences[n : n + 3]) for n in range(0, len(sentences), 3))


def _prose(debian: Path) -> Iterator[Document]:
    for source, text in _read(debian, "usr/share/common-licenses/*"):
        yield "English prose", source, text
    subjects = ("education", "food", "law", "literature", "medicine", "science", "wisdom", "work")
    for source, text in _read(debian / "usr/share/games/fortunes", *subjects):
        entries = [" ".join(entry.split()) for entry in text.split("\n%\n")]
        yield "English prose", source, "\n\n".join(entries)
    for source, text in _read(debian, "usr/share/man/tr/man[157]/[a-e]*.gz"):
        lines = re.findall(r"(?m)^\w.{80,}", re.sub(r"\\f.|\\&|\\", "", text))
        yield "Turkish", source, "\n".join(lines)


def _files(debian: Path, packages: Path) -> Iterator[Document]:
    for source, text in _read(packages, "*.dist-info/METADATA"):
        if "text/markdown" in text:
            yield "Markdown", source, text.partition("\n\n")[2]
    for source, text in _read(packages, "litellm/**/*.md", "anthropic/**/*.md"):
        yield "Markdown", source, text
    python = ("anthropic/lib/**/*.py", "click/*.py", "pydantic/*.py", "litellm/router*/*.py")
    for source, text in _read(packages, *python, "rich/[a-z]*.py", "_pytest/*.py"):
        yield "Python", source, text
    for source, text in _read(debian, "usr/include/*.h", "usr/share/**/*.lua", "usr/**/*.js"):
        yield "Other code", source, text
    for source, text in _read(packages, "litellm/**/*.yaml", "litellm/**/*.prisma"):
        yield "Other code", source, text


def _json(debian: Path, packages: Path) -> Iterator[Document]:
    import anthropic.types
    import openai.types.responses
    import pydantic

    documents = [
        ("JSON Schema", f"{module.__name__}.{name}", model.model_json_schema())
        for module in (anthropic.types, openai.types.responses)
        for name in dir(module)
        if isinstance(model := getattr(module, name), type)
        and issubclass(model, pydantic.BaseModel)
    ]
    for source, text in [
        *_read(debian, "usr/share/iso-codes/json/iso_*.json"),
        *_read(packages, "botocore/data/*/*/examples-1.json", "litellm/*.json"),
    ]:
        documents.append(("JSON data", source, json.loads(text)))
    chance = random.Random(1)
    documents += [("JSON data", f"records {n}", _records(chance)) for n in range(40)]
    for kind, source, value in documents:
        compact = chance.choice([(",", ":"), (", ", ": ")])
        yield f"{kind}, compact", source, json.dumps(value, separators=compact, ensure_ascii=False)
        indent = chance.choice([2, 2, 4])
        yield f"{kind}, indented", source, json.dumps(value, indent=indent, ensure_ascii=False)


_WORDS = str.split(
    "account address answer billing blue cancel customer delivery discount early express garden "
    "invoice kitchen large lamp member month order paid parcel pending policy price question "
    "refund return review shipped small store support table ticket update warranty the a of to"
)
_NAMES = str.split("Ada Bruno Chen Deniz Elena Farid Grace Hiro Ines Jonas Kemal Lena Omar Priya")


def _phrase(chance: random.Random, words: int) -> str:
    return " ".join(chance.choices(_WORDS, k=words))


def _records(chance: random.Random) -> list[dict[str, object]]:
    def day() -> str:
        return f"20{chance.randint(20, 27)}-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"

    fields = {
        "id": lambda: chance.randrange(10 ** chance.randint(2, 6)),
        "uuid": lambda: str(uuid.UUID(int=chance.getrandbits(128))),
        "name": lambda: " ".join(chance.sample(_NAMES, 2)),
        "email": lambda: f"{chance.choice(_NAMES).lower()}{chance.randrange(99)}@example.com",
        "status": lambda: chance.choice(_WORDS),
        "title": lambda: _phrase(chance, 4).capitalize(),
        "unit_price": lambda: round(chance.uniform(1, 900), 2),
        "score": lambda: round(chance.random(), 4),
        "quantity": lambda: chance.randrange(20),
        "active": lambda: chance.random() < 0.5,
        "sku": lambda: f"SKU-{chance.randrange(10**5):05}",
        "date": day,
        "createdAt": lambda: f"{day()}T{chance.randrange(24):02}:{chance.randrange(60):02}:00Z",
        "tags": lambda: chance.sample(_WORDS, 2),
    }
    chosen = chance.sample(sorted(fields), chance.randint(3, 8))
    return [{name: fields[name]() for name in chosen} for _ in range(100)]


def _generated(chance: random.Random) -> Iterator[Document]:
    emoji = "😀😂😊😍🙏👍🎉🔥🚀💡📦✅❌⭐✨🌍🤔👋📈🛒"
    size = SAMPLE_CHARACTERS
    for n in range(36):
        table = io.StringIO()
        writer = csv.writer(table, delimiter=chance.choice(",,\t;|"), lineterminator="\n")
        writer.writerows(record.values() for record in _records(chance))
        yield "CSV", f"csv {n}", table.getvalue()

        digits, places = chance.randint(1, 9), chance.choice([0, 0, 2, 6])
        numbers = (f"{chance.uniform(0, 10**digits):.{places}f}" for _ in range(size))
        yield "Numbers", f"numbers {n}", chance.choice([" ", ", ", ",", "\n"]).join(numbers)[:size]

        noise = chance.randbytes(size)
        encoded = base64.b64encode(noise).decode() if n % 3 else noise.hex()
        yield "Base64 and hex", f"noise {n}", encoded[:size]

        words = chance.randint(0, 4)
        chat = (f"{_phrase(chance, words)} {chance.choice(emoji)}".strip() for _ in range(size))
        yield "Emoji", f"emoji {n}", (" " if words else "").join(chat)[:size]

        label = chance.choice(["Rule {}: ", "{}. ", "- Item {}: ", "Line {} ", "Step {}) "])
        line = label + _phrase(chance, chance.randint(6, 12)) + ".\n"
        yield "Numbered lines", f"lines {n}", "".join(map(line.format, range(size)))[:size]

        yield "One repeated word", f"word {n}", ((_WORDS[n] + " ") * size)[:size]

        symbols = string.punctuation if n % 2 else string.ascii_letters + string.punctuation + " "
        yield "Random symbols", f"symbols {n}", "".join(chance.choices(symbols, k=size))
    for character in "abxyAX=-_*#.0":
        yield "One repeated character", f"character {character}", character * size
