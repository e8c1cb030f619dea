"""`docc.verify`: running a program against its Python function, and finding who is to blame."""

from docc.tools.verification.diagnosis import verify
from docc.tools.verification.report import Report

__all__ = ["Report", "verify"]
