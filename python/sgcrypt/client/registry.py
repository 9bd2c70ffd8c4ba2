"""The drivers that a kernel has registered, from /proc/crypto."""

from collections.abc import Iterable

import msgspec

from sgcrypt.errors import UnknownAlgorithmError
from sgcrypt.transport.link import Link
from sgcrypt.validate import did_you_mean

COMMON = ("ecb(aes)", "cbc(aes)", "ctr(aes)", "xts(aes)", "cts(cbc(aes))")
"""What a kernel makes on demand, and so may not list yet."""

_SUGGESTED = (*COMMON, "gcm(aes)", "ccm(aes)", "sha256", "sha512", "hmac(sha256)", "cmac(aes)")
_KINDS = {
    "skcipher": "skcipher",
    "lskcipher": "skcipher",
    "aead": "aead",
    "shash": "hash",
    "ahash": "hash",
}


class Driver(msgspec.Struct, frozen=True):
    name: str
    algorithm: str
    type: str
    module: str
    priority: int = 0
    internal: bool = False

    @property
    def kind(self) -> str | None:
        """How the device binds it: skcipher, aead or hash. None for other types."""
        return _KINDS.get(self.type)


def drivers(link: Link) -> list[Driver]:
    """In the order of their registration."""
    found = []
    for block in link.read_file("/proc/crypto").decode(errors="replace").split("\n\n"):
        pairs = (line.partition(":") for line in block.splitlines())
        fields = {key.strip(): value.strip() for key, _, value in pairs}
        if fields.get("driver") and fields.get("type") not in (None, "larval"):
            found.append(
                Driver(
                    fields["driver"],
                    fields["name"],
                    fields["type"],
                    fields["module"],
                    priority=int(fields["priority"]),
                    internal=fields.get("internal") == "yes",
                )
            )
    return found[::-1]


def unknown(
    link: Link, name: str, kind: str | None = None, also: Iterable[str] = ()
) -> UnknownAlgorithmError:
    """The error for a name that did not bind, with what the user may have meant."""
    listed = drivers(link)
    for driver in listed:
        if name in (driver.name, driver.algorithm) and kind and driver.kind != kind:
            return UnknownAlgorithmError(
                f"{name} is of type {driver.kind or driver.type}, not {kind}"
            )
    names = {it for driver in listed if driver.kind for it in (driver.name, driver.algorithm)}
    hint = did_you_mean(name, sorted({*names, *_SUGGESTED, *also} - {name}))
    return UnknownAlgorithmError(
        f"the kernel has no {kind or 'algorithm or driver'} named {name!r}{hint}"
    )
