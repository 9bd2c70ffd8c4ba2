"""A kernel tree of the user's own, built with O= and with its modules not installed."""

import pytest

from sgcrypt import cache, kernels
from sgcrypt.kernels import catalog, debug, kbuild, kconfig
from support import QUICK, check

OPTIONS = """
CONFIG_64BIT=y
CONFIG_KERNEL_GZIP=y
CONFIG_SERIAL_8250=y
CONFIG_CRYPTO_AES=y
CONFIG_CRYPTO_CTR=m
"""


@pytest.mark.matrix
def test_editing_a_driver_and_rebuilding_flips_the_verdict(tmp_path):
    with cache.workspace(tmp_path) as work:
        source, _ = debug.fetch(catalog.parse("6.12-debug"), work)
        output = work / "output"

        def make(*targets):
            kbuild.make(source, f"O={output}", *targets, scratch=work, timeout=3600, failure="make")

        make("tinyconfig")
        with (output / ".config").open("a") as config:
            config.write(kconfig.required(kernels.ARCHES["amd64"], bootable=True) + OPTIONS)
        make("olddefconfig")
        make("bzImage", "modules")
        check(tmp_path, "ctr(aes)", "--kernel", output, *QUICK, status=0)

        driver = source / "crypto/ctr.c"
        text = driver.read_text()
        driver.write_text(text.replace("crypto_inc(ctrblk, bsize);", "crypto_inc(ctrblk + 8, 8);"))
        make("modules")
        _, results = check(tmp_path, "ctr(aes)", "--kernel", output, *QUICK, status=1)
    assert "fails with 64" in results["ctr(aes-generic)"]["failures"][0]["explanation"]
