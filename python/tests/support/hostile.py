"""Text that would be code in C++, DOT or a shell if it were not escaped."""

import re

#: As code, this would be a call.
MARK = "injected()"
HOSTILE = (
    f"\"; {MARK}; '%s%n */ {MARK} /* \\\n{MARK}\r{MARK} ??/\n<b>&lt;$({MARK}) é名\u202e\x1b[2J\\"
)

_TEXT = re.compile(r'"(?:[^"\\\r\n]|\\.)*"|//[^\r\n]*|/\*[\s\S]*?\*/')


def code_outside_text(source):
    """C++ without its strings and comments, as the compiler sees it."""
    return _TEXT.sub(" ", re.sub(r"\\[ \t]*\n", "", source))
