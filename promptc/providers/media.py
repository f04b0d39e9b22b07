"""Images and documents: the forms that an application may give, and the one that APIs get."""

import os
from collections.abc import Mapping
from typing import Any

_SIGNATURES = {
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
    b"%PDF-": "application/pdf",
}
_ENDINGS = {".png": "image/png", ".gif": "image/gif", ".webp": "image/webp"}
_FORMS = "bytes, a pathlib.Path, a URL, a data: URL, or a dict with data, url or file_id"


class Media:
    """An image or a document: its bytes, its URL, or the id of a file that the provider holds."""

    __slots__ = ("data", "file_id", "media_type", "url")

    def __init__(
        self, media_type: str, data: bytes = b"", url: str = "", file_id: str = ""
    ) -> None:
        self.media_type = media_type
        self.data = data
        self.url = url
        self.file_id = file_id

    @property
    def is_image(self) -> bool:
        return self.media_type.startswith("image/")

    @property
    def is_text(self) -> bool:
        return self.media_type.startswith("text/") and bool(self.data)

    def base64(self) -> str:
        return to_base64(self.data)

    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64()}"

    def identity(self) -> bytes:
        return f"{self.media_type}\n{self.url}\n{self.file_id}\n".encode() + self.data


def to_base64(data: bytes) -> str:
    from binascii import b2a_base64

    return b2a_base64(data, newline=False).decode()


def read_media(value: Any, kind: str) -> Media:
    """The value of an input whose type is `kind`. A ValueError says what the input must be.

    A string is never taken for a path, so text from outside cannot make the loader read a file.
    """
    media = value if isinstance(value, Media) else _read(value, kind)
    if media.is_image != (kind == "image"):
        raise ValueError(f"{'an image' if kind == 'image' else 'a document'}, but it is not one")
    if media.is_text:
        try:
            media.data.decode()
        except UnicodeDecodeError:
            raise ValueError("a PDF or UTF-8 text") from None
    return media


def _read(value: Any, kind: str) -> Media:
    from binascii import a2b_base64

    if isinstance(value, os.PathLike):
        try:
            with open(value, "rb") as file:  # noqa: PTH123
                value = file.read()
        except OSError as error:
            raise ValueError(f"a file that can be read ({error.strerror})") from None
    if not isinstance(value, Mapping):
        value = {"url" if isinstance(value, str) else "data": value}
    value = value["source"] if isinstance(value.get("source"), Mapping) else value
    declared = value.get("media_type") or value.get("mime_type")
    data, url, file_id = value.get("data"), value.get("url"), value.get("file_id")
    if isinstance(url, str) and url.startswith("data:") and ";base64," in url:
        declared, _, data = url[5:].partition(";base64,")
    if isinstance(data, str):
        try:
            plain = value.get("type") == "text"
            data = data.encode() if plain else a2b_base64("".join(data.split()), strict_mode=True)
        except ValueError:
            raise ValueError("base64, where its data is a string") from None
    if not isinstance(declared, str | None):
        raise ValueError("given a media_type that is a string")
    if isinstance(data, bytes | bytearray | memoryview) and (data := bytes(data)):
        found = _sniff(data) or declared or (kind == "document" and "text/plain")
        if not found:
            raise ValueError("a PNG, JPEG, GIF or WebP image")
        return Media(found, data)
    usual = declared or ("image/jpeg" if kind == "image" else "application/pdf")
    if isinstance(url, str) and url.startswith(("https://", "http://", "gs://", "s3://")):
        ending = "." + url.partition("?")[0].rpartition(".")[2].lower()
        return Media(declared or _ENDINGS.get(ending, usual), url=url)
    if isinstance(file_id, str) and file_id:
        return Media(usual, file_id=file_id)
    raise ValueError(_FORMS)


def _sniff(data: bytes) -> str | None:
    if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        return "image/webp"
    return next((kind for start, kind in _SIGNATURES.items() if data.startswith(start)), None)
