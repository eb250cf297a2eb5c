"""What to tell the author of an import that nothing provides."""

# Well-known packages, by the module that they provide. No other package is ever named: one that
# merely has the module's name may be anyone's.
_PACKAGES = {
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "dateutil": "python-dateutil",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "jwt": "pyjwt",
    "markdown_it": "markdown-it-py",
    "pptx": "python-pptx",
    "slugify": "python-slugify",
    "yaml": "pyyaml",
}
_NAMED_ALIKE = (
    "aiofiles arrow attrs babel chardet click faker feedparser httpx humanize icalendar jinja2 "
    "markdown markdownify networkx openpyxl pygments pypdf PyPDF2 pytz qrcode requests rich "
    "sqlalchemy sympy tabulate tenacity toml tqdm unidecode urllib3 xlrd xlsxwriter xmltodict"
)
_PACKAGES |= {name: name.lower() for name in _NAMED_ALIKE.split()}

ALTERNATIVES = {
    "aiohttp": "use `httpx`, `urllib.request` or `await ctx.http(method, url)`",
    "pydantic": "use `dataclasses`; the host checks input and output against their schemas",
    "pytest": "use plain `assert`, and `try` with `except` for an expected exception",
}


def for_known(module: str) -> str | None:
    """The repair for a well-known module."""
    top = module.partition(".")[0]
    if top in _PACKAGES:
        return f"declare its package in a header at the top of the file:\n{_header(_PACKAGES[top])}"
    return ALTERNATIVES.get(top)


def for_unknown(module: str) -> str:
    """The repair for any other."""
    top = module.partition(".")[0]
    return (
        f"if a package provides `{top}`, put that package's name, which may differ, in a header at "
        f"the top of the file:\n{_header('PACKAGE')}"
    )


def _header(package: str) -> str:
    return f'# /// script\n# dependencies = ["{package}"]\n# ///'
