"""The names that `sgcrypt` itself offers."""

from sgcrypt.client.arena import Arena, Requests
from sgcrypt.client.cipher import Aead, Skcipher
from sgcrypt.client.connect import attach, boot, connect
from sgcrypt.client.hash import Hash, HashState, HashStream
from sgcrypt.client.kernel import Kernel
from sgcrypt.client.layout import Buffer, Layout
from sgcrypt.client.stage import Entry
from sgcrypt.client.transform import Result
from sgcrypt.errors import (
    AuthenticationError,
    DeviceError,
    Error,
    InputError,
    KernelDiedError,
    KernelHangError,
    ModuleError,
    SetupError,
    UnknownAlgorithmError,
)

__all__ = [
    "Aead", "Arena", "AuthenticationError", "Buffer", "DeviceError", "Entry", "Error", "Hash",
    "HashState", "HashStream", "InputError", "Kernel", "KernelDiedError", "KernelHangError",
    "Layout", "ModuleError", "Requests", "Result", "SetupError", "Skcipher",
    "UnknownAlgorithmError", "attach", "boot", "connect",
]  # fmt: skip
