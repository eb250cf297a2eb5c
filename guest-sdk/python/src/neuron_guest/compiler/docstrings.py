"""Reads a docstring in the Google, Sphinx or NumPy style."""

import re

_SECTIONS = (
    "Args|Arguments|Parameters|Params|Keyword Args|Keyword Arguments|Other Parameters|"
    "Returns?|Yields?|Raises|Examples?|Notes?"
)
_FIRST_SECTION = rf"(?m)^(?:(?:{_SECTIONS})(?::[ \t]*$|\n-{{3,}})|:(?:param|returns?|raises)\b)"


def summary(docstring: str) -> str:
    """What comes before the first section."""
    return re.split(_FIRST_SECTION, docstring, maxsplit=1)[0].strip()


def describe(docstring: str, parameter: str) -> str | None:
    """What the docstring says of one parameter."""
    name = re.escape(parameter)
    sections = docstring[len(summary(docstring)) :]
    # Each takes the rest of the line, and the lines that are indented further.
    styles = (
        rf"^(?P<indent>):param (?:[^:\n]* )?{name}:",
        rf"^(?P<indent>[ \t]+){name}(?: ?\([^\n]*?\))?:",
        rf"^(?P<indent>){name}(?: ?: [^\n]*)?$",
    )
    for style in styles:
        pattern = rf"(?m){style}(?P<text>[^\n]*(?:\n(?P=indent)[ \t]+\S[^\n]*)*)"
        if found := re.search(pattern, sections):
            return " ".join(found["text"].split()) or None
    return None
