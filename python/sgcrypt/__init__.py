"""Drive the Linux crypto API with scatterlists of any shape, in a real kernel.

Names are imported when first used, so that `--help` and the pytest plugin cost nothing.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sgcrypt.client.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        # `from sgcrypt import module` asks for an attribute first, and those are lower case.
        if name[0].isupper() or name in ("attach", "boot", "connect", "__all__"):
            return getattr(importlib.import_module("sgcrypt.client.api"), name)
        raise AttributeError(f"module 'sgcrypt' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __getattr__("__all__")
