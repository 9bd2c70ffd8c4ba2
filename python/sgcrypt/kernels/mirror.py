"""Where Debian's packages come from: the user's settings, or else the host's apt."""

import os
import platform
from dataclasses import dataclass
from pathlib import Path

from sgcrypt import tools
from sgcrypt.errors import SetupError

_DEBIAN_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_ADVICE = (
    "Set SGCRYPT_MIRROR and SGCRYPT_SECURITY_MIRROR to the URLs of a Debian mirror and its "
    "security archive, and SGCRYPT_KEYRING to Debian's archive keyring. "
    "The kernel `host` and a tree of your own need none of these."
)


@dataclass(frozen=True)
class Mirror:
    main: str
    security: str | None
    keyring: Path


def find() -> Mirror:
    main, security = os.environ.get("SGCRYPT_MIRROR"), os.environ.get("SGCRYPT_SECURITY_MIRROR")
    if not main:
        main, host_security = _of_host()
        security = security or host_security
    if not main:
        raise SetupError(f"stock kernels need a Debian mirror, and this host has none. {_ADVICE}")
    keyring = Path(os.environ.get("SGCRYPT_KEYRING") or _DEBIAN_KEYRING)
    if not keyring.is_file():
        raise SetupError(f"there is no keyring at {keyring}. {_ADVICE}")
    return Mirror(main, security, keyring)


def _of_host() -> tuple[str | None, str | None]:
    system = platform.freedesktop_os_release()
    if system["ID"] != "debian":
        return None, None
    # Without release information, this works before the host's first `apt-get update`.
    query = ["indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"]
    listing = tools.run(["apt-get", *query, "Component: main"], timeout=60)
    urls = dict(line.split() for line in reversed(listing.splitlines()))
    names = system.get("VERSION_CODENAME"), "stable", "oldstable", "testing", "unstable", "sid"

    def first(*suffixes: str) -> str | None:
        suites = (f"{name}{suffix}" for suffix in suffixes for name in names)
        return next((urls[suite] for suite in suites if suite in urls), None)

    # Other vendors name their suites after Debian's too, but have no -updates.
    return first("-updates", ""), first("-security")
