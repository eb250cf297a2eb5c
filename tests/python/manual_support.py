"""Follows a page of the manual as a reader would: saves its files and types its commands.

A code block is a file if the paragraph before it ends with "as `NAME`:". A `console` block is a
transcript: a line that starts with `$ ` is typed, and the lines after it must be what the terminal
shows. In a transcript, the line `[...]` stands for any number of lines.
"""

import os
import pty
import re
import select
import subprocess
import termios
from dataclasses import dataclass

# The first use of the data stack on a machine downloads and compiles it.
TIMEOUT_S = 900
HOME_IN_MANUAL = "/home/ada"
PROMPT = "Approve? [y/N] "
OMITTED = "[...]"

FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"as\s`([^`]+)`:\s*\Z")
STYLE = re.compile(r"\x1b\[[0-9;]*m")
# A progress bar erases its own line.
ERASED = re.compile(r"^.*\x1b\[2K", re.MULTILINE)

# What differs from run to run. An id must stay the same wherever the page repeats it.
ID = r"\b(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{12,64}|[sw][0-9a-f]{8})\b"
TIME = r"\d{4}-\d\d-\d\d \d\d:\d\d(?::\d\d)?(?: UTC)?"
DURATION = r"\b[\d.,]+ (?:µs|ms|s)\b"
USAGE = r"[\d,]+ fuel, [\d.]+ \w*B"
VARYING = [ID, TIME, DURATION, USAGE]


@dataclass
class Block:
    language: str
    text: str
    file_name: str | None


def blocks(markdown):
    for fence in FENCE.finditer(markdown):
        named = FILE_NAME.search(markdown[: fence.start()])
        yield Block(fence[1], fence[2], named and named[1])


def steps(transcript):
    """Each command of a transcript, with the output that the page shows for it."""
    before, *parts = re.split(r"^\$ ", transcript, flags=re.MULTILINE)
    assert not before, f"a transcript must start with a command: {before}"
    return [re.split(r"(?<!\\)\n", part, maxsplit=1) for part in parts]


def run_on_terminal(command, answers, **options):
    """Gives the exit status and all that the terminal showed, including the typed answers."""
    terminal, child_end = pty.openpty()
    termios.tcsetwinsize(child_end, (50, 200))
    streams = {"stdin": child_end, "stdout": child_end, "stderr": child_end}
    child = subprocess.Popen(["sh", "-ec", command], start_new_session=True, **streams, **options)
    os.close(child_end)
    shown, answered = b"", 0
    try:
        while select.select([terminal], [], [], TIMEOUT_S)[0]:
            try:
                chunk = os.read(terminal, 65536)
            except OSError:  # How Linux says that the command has closed its end.
                break
            if not chunk:
                break
            shown += chunk
            if plain(shown).count(PROMPT) > answered:
                # A question that the page does not show is refused, and fails the comparison.
                answer = answers[answered] if answered < len(answers) else "n"
                os.write(terminal, f"{answer}\n".encode())
                answered += 1
        return child.wait(timeout=30), plain(shown)
    finally:
        child.kill()
        os.close(terminal)


def plain(shown):
    return ERASED.sub("", STYLE.sub("", shown.decode(errors="replace"))).replace("\r", "")


def squeezed(text):
    """Ignores the padding of tables, which follows the widths of values that vary."""
    return "".join(re.sub(r"(?<=\S) +", " ", line).rstrip() + "\n" for line in text.splitlines())


def pattern_for(expected):
    """A regular expression for this output, with a group for each id in it."""
    pattern = ""
    for piece in re.split(f"({'|'.join(VARYING)}|{re.escape(OMITTED)}\n)", squeezed(expected)):
        kind = next((kind for kind in VARYING if re.fullmatch(kind, piece)), None)
        if piece == f"{OMITTED}\n":
            pattern += r"(?:.*\n)*?"
        elif kind:
            pattern += f"({kind})" if kind == ID else f"(?:{kind})"
        else:
            pattern += re.escape(piece)
    return pattern


class Reader:
    """A person with a new home directory, no workspace yet, and `neuron` on their PATH."""

    def __init__(self, root, binary, cache):
        self.home = root / "ada"
        self.home.mkdir()
        self.directory = self.home
        (root / "bin").mkdir()
        (root / "bin/neuron").symlink_to(binary)
        own = ("NEURON_WORKSPACE", "NEURON_STORE", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
        self.env = {name: value for name, value in os.environ.items() if name not in own} | {
            "HOME": str(self.home),
            "PATH": f"{root / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "XDG_CACHE_HOME": str(cache),
            "TZ": "UTC",
            "LC_ALL": "C.UTF-8",
        }
        # What the page says, and what stands for it here.
        self.stand_ins = {HOME_IN_MANUAL: str(self.home)}
        self.ids = {}

    def follow(self, block):
        """Returns false if the block is neither a file nor a transcript."""
        if block.file_name:
            path = self.directory / block.file_name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(self.localised(block.text))
        elif block.language == "console":
            for command, expected in steps(block.text):
                self.check(command, expected)
        return bool(block.file_name) or block.language == "console"

    def localised(self, text):
        for written, real in (self.stand_ins | self.ids).items():
            text = text.replace(written, real)
        return text

    def type(self, command, expected):
        answers = re.findall(f"^{re.escape(PROMPT)}(.*)$", expected, re.MULTILINE)
        command = self.localised(command)
        status, shown = run_on_terminal(command, answers, cwd=self.directory, env=self.env)
        # Each command has a shell of its own, which would forget this.
        if entered := re.search(r"\bcd ~/(\S+)$", command):
            self.directory = self.home / entered[1]
        for written, real in self.stand_ins.items():
            shown = shown.replace(real, written)
        return status, shown

    def check(self, command, expected):
        status, shown = self.type(command, expected)
        report = f"$ {command}\nshowed, with status {status}:\n{shown}\nThe page has:\n{expected}"
        match = re.fullmatch(pattern_for(expected), squeezed(shown))
        assert match, report
        fails = re.search(r"^(error|approval required)", expected, re.MULTILINE)
        assert (status != 0) == bool(fails), report
        for written, real in zip(re.findall(ID, expected), match.groups(), strict=True):
            assert self.ids.setdefault(written, real) == real, report
