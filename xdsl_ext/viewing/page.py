"""HTML that needs no other file and no script, for a browser or a notebook. All text is escaped."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from html import escape
from importlib.resources import files

from xdsl.ir import Operation

from xdsl_ext.viewing.loops import Line, View
from xdsl_ext.viewing.pictures import figure
from xdsl_ext.viewing.steps import Step

_WHOLE = 30
"""A longer view is folded around its changes."""
_CONTEXT = 2
_NOTEBOOK_LINES = 500
_KEYWORD = re.compile(r"^(func|allocate|parallel for|for|if|else|return)\b")


def document(title: str, steps: Sequence[Step]) -> str:
    body = styled(f"<h1>{escape(title)}</h1>", *sections(steps))
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta name="color-scheme" content="light dark">'
        f"<title>{escape(title)}</title></head><body>\n{body}</body></html>\n"
    )


def styled(*parts: str) -> str:
    style = files("xdsl_ext.viewing").joinpath("page.css").read_text("utf-8")
    return "\n".join([f'<style>{style}</style><div class="xdsl">', *parts, "</div>"])


def payload(root: Operation) -> str:
    """How a module shows in a notebook."""
    lines = View(root).lines
    rest = [_fold(len(lines) - _NOTEBOOK_LINES)] * (len(lines) > _NOTEBOOK_LINES)
    return styled(_listing([*map(_line, lines[:_NOTEBOOK_LINES]), *rest]))


def section(title: str, *parts: str, kind: str = "", beside: str = "") -> str:
    header = f"<header><h2>{escape(title)}</h2>{beside}</header>"
    return f'<section class="{kind}">{header}{"".join(parts)}</section>'


def text(content: str, kind: str = "") -> str:
    return f'<pre class="text {kind}">{escape(content)}</pre>' if content else ""


def diff(lines: Iterable[str]) -> str:
    """The lines of a unified diff."""
    tags = ((line, {"+": "ins", "-": "del"}.get(line[:1], "span")) for line in lines)
    return _listing(f"<{tag}>{escape(line) or ' '}</{tag}>" for line, tag in tags)


def spell_duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)
    return f"{seconds * scale:.{2 if seconds * scale < 100 else 0}f} {unit}"


def sections(steps: Sequence[Step], number: int = 0) -> Iterator[str]:
    """`number` steps came before the first."""
    first = last = steps[0]
    for step in steps:
        where = f'<span class="where">{escape(step.where)}</span>'
        parts = [f"<p>{escape(step.comment)}</p>" * bool(step.comment), text(step.code, "code")]
        if step.refusal is not None:
            notes = "\n".join(map(str, step.refusal.notes))
            reason = f"<p><b>{escape(step.refusal.message)}</b></p>"
            yield section(step.title, *parts, reason, text(notes), kind="refused", beside=where)
            continue
        number += step is not first
        view = _listing(map(_line, step.view) if step is first else _changes(last.view, step.view))
        if step is not first and step.view == last.view:
            view = '<p class="fold">The loop view is as before.</p>'
        figures = "".join(map(figure, step.tilings))
        figures = f'<div class="figures">{figures}</div>' * bool(figures)
        title = step.title if step is first else f"{number}. {step.title}"
        beside = where + _time(step, first)
        yield section(title, *parts, f'<div class="body">{view}{figures}</div>', beside=beside)
        last = step
    if last is not first:
        yield section("Result", _listing(map(_line, last.view)), beside=_time(last, first))
    else:
        yield '<p class="fold">No step has changed the payload.</p>'


def _time(step: Step, first: Step) -> str:
    if step.time is None or isinstance(step.time, str):
        return f'<span class="time">{escape(step.time)}</span>' if step.time else ""
    before = None if step is first else first.time
    gain = f" · {before / step.time:.2f}x as fast" if isinstance(before, float) else ""
    return f'<span class="time"><b>{spell_duration(step.time)}</b>{gain}</span>'


def _listing(lines: Iterable[str]) -> str:
    return f'<pre><span class="lines">{"".join(lines)}</span></pre>'


def _line(line: Line, tag: str = "span", sign: str = "") -> str:
    code = _KEYWORD.sub(r"<b>\1</b>", escape(line.text))
    mark = f'  <span class="mark"># {escape(line.mark)}</span>' * bool(line.mark)
    return f"<{tag}>{sign}{'  ' * line.depth}{code}{mark}</{tag}>"


def _fold(count: int) -> str:
    return f'<span class="fold">  ⋮ {count:,} line{"s" * (count != 1)}</span>'


def _changes(before: Sequence[Line], after: Sequence[Line]) -> Iterator[str]:
    """The new view with what has gone and come. A line that is only indented is unchanged."""
    rows: list[tuple[Line, str, str]] = []
    matcher = SequenceMatcher(None, [line[1:] for line in before], [line[1:] for line in after])
    for kind, i, j, k, n in matcher.get_opcodes():
        if kind == "equal":
            rows += ((line, "span", "  ") for line in after[k:n])
        else:
            rows += ((line, "del", "- ") for line in before[i:j])
            rows += ((line, "ins", "+ ") for line in after[k:n])
    kept, position = _near_changes(rows) if len(rows) > _WHOLE else range(len(rows)), 0
    for n in sorted({*kept, len(rows)}):
        if n > position:
            yield _fold(n - position)
        if n < len(rows):
            yield _line(*rows[n])
        position = n + 1


def _near_changes(rows: Sequence[tuple[Line, str, str]]) -> set[int]:
    """The positions of the changes, of their neighbours, and of the loops around them."""
    kept, around = set[int](), list[int]()
    for n, (line, tag, _) in enumerate(rows):
        if tag != "del":
            around[line.depth :] = [n]
        if tag != "span":
            kept.update(around, range(max(n - _CONTEXT, 0), min(n + _CONTEXT + 1, len(rows))))
    return kept
