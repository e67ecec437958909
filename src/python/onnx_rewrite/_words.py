"""Keywords and packs, as the command line would be given them."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from . import _native
from ._installation import Error

Pack = str | os.PathLike[str]
Packs = Pack | Iterable[Pack] | None

# For each flag: whether it is a switch, and whether it can be repeated.
OPTIONS: dict[str, tuple[bool, bool]] = _native.option_table()


def listed(value: Any) -> list[Any]:
    if value is None:
        return []
    is_one = isinstance(value, (str, os.PathLike)) or not isinstance(value, Iterable)
    return [value] if is_one else list(value)


def split_packs(packs: Packs) -> tuple[list[Path], list[str]]:
    """Paths, and texts. Text has a line break, or is one YAML map in braces."""
    paths, texts = [], []
    for pack in listed(packs):
        if isinstance(pack, str) and ("\n" in pack or pack.startswith("{")):
            texts.append(pack)
        else:
            paths.append(Path(pack))
    return paths, texts


def word(value: Any) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def entry(flag: str, name: str, value: Any) -> str:
    if isinstance(value, str) or not isinstance(value, Iterable):
        return f"{name}={word(value)}"
    items = ",".join(f'"{item}"' if isinstance(item, str) else word(item) for item in value)
    return f"{name}=[{items}]" if flag == "set" else f"{name}={items}"


def words_of(keywords: Mapping[str, Any]) -> list[tuple[str, str]]:
    words = []
    for keyword, value in keywords.items():
        flag = keyword.rstrip("_").replace("_", "-")
        if flag not in OPTIONS:
            raise TypeError(f"there is no option {keyword}; see rewrite --help")
        is_switch, is_repeatable = OPTIONS[flag]
        if is_switch:
            texts = [""] if value else []
        elif isinstance(value, Mapping):
            texts = [entry(flag, *item) for item in value.items()]
        else:
            texts = [word(item) for item in listed(value)]
        if len(texts) > 1 and not is_repeatable:
            raise Error(f"error: --{flag} takes one value")
        words += [(flag, text) for text in texts]
    return words
