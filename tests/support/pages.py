"""Reads the manual: its code blocks, its links and its headings."""

import re
from dataclasses import dataclass

from support.sessions import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

_FENCE = r"^(?P<indent> *)```(?P<info>[^\n]*)\n(?P<code>.*?)^(?P=indent)```\n"
_WITH_OUTPUT = re.compile(_FENCE + r"(?:\s*^```text\n(?P<output>.*?)^```\n)?", re.M | re.S)


@dataclass(frozen=True)
class Block:
    language: str
    code: str
    # The name after `file=` in the fence, for a block that the reader is to save.
    file: str | None
    # The `text` block that directly follows it.
    output: str


def blocks(page):
    def block(found):
        language, _, file = found["info"].partition(" file=")
        code = re.sub(f"(?m)^{found['indent']}", "", found["code"])
        return Block(language, code, file or None, found["output"] or "")

    return [block(found) for found in _WITH_OUTPUT.finditer(page.read_text())]


def shows(output, printed):
    """Whether a page's output is what was printed. `…` is any text, and spaces count as one."""

    def squeezed(text):
        return "\n".join(" ".join(line.split()) for line in text.strip().splitlines())

    pattern = ".+".join(re.escape(part) for part in squeezed(output).split("…"))
    return re.fullmatch(pattern, squeezed(printed)) is not None


def _prose(page):
    return _WITH_OUTPUT.sub("", page.read_text())


def relative_links(page):
    without_code = re.sub(r"(`+).+?\1", "", _prose(page))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", without_code) if "://" not in link]


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", _prose(page))
    names = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    repeats = [names[:at].count(name) for at, name in enumerate(names)]
    return {f"{name}-{n}" if n else name for name, n in zip(names, repeats, strict=True)}
