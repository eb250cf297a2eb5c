"""What the writing rules have to say about a file."""

import ast
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

_MOST_FINDINGS = 50


@dataclass
class Finding:
    """A broken rule, its place and its repair."""

    file: str
    line: int
    message: str
    hint: str


@dataclass
class Preload:
    """What a snapshot should import for a program."""

    modules: list[str]
    # Environment variables that the program sets.
    variables: list[str]


@dataclass
class Report:
    """Errors stop an install; warnings do not."""

    errors: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)
    # The fields that the manifest omits.
    derived: dict[str, Any] = field(default_factory=dict)
    # The top-level names of the packages that it imports.
    imports: list[str] = field(default_factory=list)
    preload: Preload | None = None

    def include(self, other: Report) -> None:
        """Adds what was found in one file."""
        self.errors += other.errors
        self.warnings += other.warnings
        self.tests += other.tests

    def tidy(self) -> None:
        """Puts the findings in reading order, and keeps as many as anyone would read."""
        for findings in (self.errors, self.warnings):
            findings.sort(key=lambda finding: (finding.file, finding.line))
            del findings[_MOST_FINDINGS:]


class Source:
    """A file under review, with the findings about it. It is empty until it is parsed."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.text = ""
        self.tree = ast.Module([], [])
        self.syntax_error: SyntaxError | None = None
        self.report = Report()

    @cached_property
    def nodes(self) -> dict[type[ast.AST], list[ast.AST]]:
        """Every node, by its kind."""
        return _nodes(self.tree)

    def binds(self, name: str) -> bool:
        """Whether the file gives `name` a meaning of its own anywhere."""
        return (
            any(node.id == name and isinstance(node.ctx, ast.Store) for node in self.all(ast.Name))
            or any(node.arg == name for node in self.all(ast.arg))
            or any((node.asname or node.name) == name for node in self.all(ast.alias))
            or any(node.name == name for node in self.all(ast.FunctionDef))
        )

    def error(self, line: int, message: str, hint: str) -> None:
        """Records a broken rule."""
        self.report.errors.append(Finding(self.name, line, message, hint))

    def warning(self, line: int, message: str, hint: str) -> None:
        """Records advice."""
        self.report.warnings.append(Finding(self.name, line, message, hint))

    def all[T: ast.AST](self, kind: type[T]) -> list[T]:
        """Every node of exactly that kind."""
        return self.nodes.get(kind, [])  # type: ignore[return-value]


def _nodes(tree: ast.AST) -> dict[type[ast.AST], list[ast.AST]]:
    """One walk serves every rule; `ast.walk` for each would be most of an install's time."""
    by_kind: dict[type[ast.AST], list[ast.AST]] = {}
    queue = [tree]
    for node in queue:
        by_kind.setdefault(type(node), []).append(node)
        for name in node._fields:
            child = getattr(node, name)
            if type(child) is list:
                queue += [item for item in child if isinstance(item, ast.AST)]
            elif name != "ctx" and isinstance(child, ast.AST):
                queue.append(child)
    return by_kind
