"""Names, types and strings as C++ spells them."""

import re

from docc.sdfg.effects import Name
from docc.sdfg.names import Namer, stem_of
from docc.sdfg.types import HANDLE, ScalarType

_RESERVED = """
alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
char32_t class compl concept const consteval constexpr constinit const_cast continue co_await
co_return co_yield decltype default delete do double dynamic_cast else enum explicit export extern
false float for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr
operator or or_eq private protected public register reinterpret_cast requires restrict return short
signed sizeof static static_assert static_cast struct switch template this thread_local throw true
try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t while xor
xor_eq offsetof linux unix i386 NULL omp simd parallel docc
arguments results error host pool begin end inner_begin inner_end share queue failure
""".split()
_MACRO_OR_TYPE = re.compile(r"(U?INT|SIZE|PTRDIFF|SIG|WCHAR|WINT|DOCC|docc)[0-9A-Z]*_|.*_t$|_")
_TYPE_NAMES = {
    **{"bool": "bool", "float16": "docc::half", "float32": "float", "float64": "double"},
    **{"complex64": "docc::complex64", "complex128": "docc::complex128"},
}


def type_name(type: ScalarType) -> str:
    return "void*" if type is HANDLE else _TYPE_NAMES.get(type.dtype.name, f"{type.dtype.name}_t")


def dtype_code(type: ScalarType) -> str:
    return "DOCC_INT64" if type is HANDLE else f"DOCC_{type.dtype.name.upper()}"


def kind_code(type: ScalarType) -> str:
    return "DOCC_HANDLE" if type is HANDLE else "DOCC_PYTHON" if type.weak else "DOCC_NUMPY"


def string_literal(text: str) -> str:
    def spell(byte: int) -> str:
        return chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}"

    try:
        encoded = text.encode(errors="surrogateescape")  # keeps the bytes of a file's name
    except UnicodeEncodeError:
        encoded = text.encode(errors="backslashreplace")
    return '"' + "".join(map(spell, encoded)).replace("\\042", '\\"') + '"'


def comment(text: str) -> str:
    """A comment that no text can end early or continue on the next line."""
    plain = "".join(c if c.isprintable() else " " for c in text)
    return "// " + plain.rstrip("\\ ").replace("??/", "?? /")


class Identifiers:
    """A distinct C++ name for each thing, as near to the user's as the language allows."""

    def __init__(self) -> None:
        self._namer = Namer(_RESERVED)
        self._given: dict[object, str] = {}

    def fresh(self, hint: str) -> str:
        plain = "".join(
            c if c.isascii() and (c.isalnum() or c == "_") else f"u{ord(c):04x}" for c in hint
        )
        if _MACRO_OR_TYPE.match(plain) or not plain[:1].isalpha():
            plain = f"v{plain}_" if plain.endswith("_t") else f"v{plain}"
        return self._namer.fresh(plain)

    def keep(self, name: Name) -> None:
        """Let a parameter have its full name, even if that ends like a numbered one."""
        self._given[name.name] = self.fresh(name.name)

    def of(self, name: Name, part: str = "") -> str:
        """The name of a variable or array, or of a part of an array's descriptor."""
        key = (name.name, part) if part else name.name
        if key not in self._given:
            self._given[key] = self.fresh(f"{self.of(name)}_{part}" if part else stem_of(name.name))
        return self._given[key]

    def label(self, label: str) -> str:
        if ("label", label) not in self._given:
            self._given["label", label] = self.fresh(stem_of(label))
        return self._given["label", label]
