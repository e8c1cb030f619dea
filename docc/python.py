"""`docc.program` under the name that it has in Daisytuner's docc."""

from docc.decorator import program as native

__all__ = ["native"]
