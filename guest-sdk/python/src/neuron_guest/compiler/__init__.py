"""Checks a neuron or a script against the writing rules and compiles it. None of its code runs."""

import ast
import marshal
from types import CodeType
from typing import Any, Literal, NotRequired, TypedDict

from .. import assertions, importer, program, values
from ..arguments import Conversion
from . import birth_tests, derive, entry, habits, imports, inputs, modules, outside, parsing, strict
from .findings import Finding, Report, Source


class Request(TypedDict):
    """What the host asks for."""

    # The entry function, `body.py` for a body that runs as a script, or None for a script.
    entry: str | None
    # An installed neuron is held to none, so that a new rule cannot stop it.
    rules: NotRequired[Literal["ordinary", "strict", "none"]]
    input_schema: NotRequired[Any]
    # The manifest's fields that are to come from the type hints and the docstring.
    derive: NotRequired[list[str]]
    # A script's name in tracebacks.
    file_name: NotRequired[str]
    # Whether the host encoded the script's text itself, so that a coding line means nothing.
    is_text: NotRequired[bool]
    # Whether locked packages are mounted.
    packages: NotRequired[bool]


def compile_neuron(files: dict[str, bytes], request: str) -> tuple[bytes, str]:
    """The program, which is empty if a rule is broken, and the report as JSON."""
    wanted: Request = values.loads(request)
    report = Report()
    if wanted.get("packages"):
        importer.use_packages()
    name = wanted["entry"]
    if name is None or name == program.BODY:
        compiled: program.Program | None = _script(files, wanted, report)
    else:
        compiled = _neuron(files, name, wanted, report)
    if compiled and wanted.get("packages"):
        # Any package may use asyncio.
        compiled = compiled._replace(has_packages=True, needs_loop=True)
    report.tidy()
    packed = program.pack(compiled) if compiled and not report.errors else b""
    return packed, values.dumps(report, "report")


def _neuron(
    files: dict[str, bytes], name: str, wanted: Request, report: Report
) -> program.Program | None:
    if program.BODY not in files:
        report.errors.append(Finding(program.BODY, 1, "the file is missing", "write `body.py`"))
        return None
    rules, omitted = wanted.get("rules", "ordinary"), wanted.get("derive", [])
    own = {
        file: parsing.parse(file, files[file], any_encoding=rules == "none")
        for file in (program.BODY, program.TESTS)
        if file in files
    }
    others = modules.parse(files, report, any_encoding=rules == "none")
    body, tests = own[program.BODY], own.get(program.TESTS)
    schema: Any = None if "input_schema" in omitted else wanted.get("input_schema", {})
    function = entry.find(body, name)
    takes_context = function is None or entry.takes_context(function, schema)

    used = [*own.values(), *modules.reached(own.values(), others)]
    outside.report_imports(used, others, report)
    if rules != "none":
        for source in used:
            imports.check(source, {} if rules == "strict" else others, is_strict=rules == "strict")
            habits.check_awaits(source)
            if source is not tests:
                habits.check_body(source, is_strict=rules == "strict")
        if not body.syntax_error:
            entry.check(body, name, schema)
        if rules == "strict":
            strict.check_neuron(body, function)
    conversions: dict[str, Conversion] = {}
    if function and omitted:
        report.derived, conversions = derive.fields(omitted, body, function, takes_context, others)
    if tests:
        birth_tests.collect(tests)
        with parsing.reporting(tests):
            ast.fix_missing_locations(assertions.Rewriter().visit(tests.tree))

    code = parsing.compiled(body)
    compiled = _assemble(code, [*own.values()], others, parsing.compiled(tests) if tests else None)
    for source in used if rules != "none" else [body]:
        report.include(source.report)
    return compiled._replace(entry=name, takes_context=takes_context, conversions=conversions)


def _script(files: dict[str, bytes], wanted: Request, report: Report) -> program.Program:
    """As in Python itself, a syntax error or a missing module is raised when the script runs."""
    rules = wanted.get("rules", "ordinary")
    is_text = wanted.get("is_text", False)
    main = wanted["entry"] or program.SCRIPT
    script = parsing.parse(wanted.get("file_name", main), files[main], is_text=is_text)
    others = modules.parse(files, report, is_text=is_text)
    outside.report_imports([script, *others.values()], others, report)
    if main == program.SCRIPT:
        script.report.errors.clear()
    elif not script.syntax_error:
        report.derived = inputs.bind(script, wanted.get("input_schema"), wanted.get("derive", []))
    if main == program.BODY and program.TESTS in files:
        script.error(1, f"a script has no function for `{program.TESTS}`", "use `birth.yaml`")
    if rules == "strict":
        imports.check(script, {}, is_strict=True)
        strict.check_files(script)
    if rules != "none" and "ctx." in script.text and not script.binds("ctx"):
        habits.check_awaits(script)
    report.errors += script.report.errors
    _keep_last_value(script.tree)
    code = parsing.compiled(script, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    report.warnings += script.report.warnings
    return _assemble(code, [script], others, None)


def _keep_last_value(tree: ast.Module) -> None:
    if not tree.body or not isinstance(last := tree.body[-1], ast.Expr):
        return
    # A lone string stays too, since it is also the docstring.
    if len(tree.body) > 1 or not isinstance(last.value, ast.Constant):
        tree.body.pop()
    target = ast.copy_location(ast.Name(program.RESULT, ast.Store()), last)
    tree.body.append(ast.copy_location(ast.Assign([target], last.value), last))


def _assemble(
    code: CodeType, own: list[Source], others: dict[str, Source], tests: CodeType | None
) -> program.Program:
    texts = {source.name: source.text for source in [*others.values(), *own]}
    return program.Program(
        entry=None,
        needs_loop=any(
            program.needs_loop(text) for name, text in texts.items() if name != program.TESTS
        ),
        code=code,
        modules={
            name: (modules.is_package(source), marshal.dumps(parsing.compiled(source)))
            for name, source in others.items()
        },
        takes_context=False,
        conversions={},
        extras=program.pack_extras(tests, texts),
    )
