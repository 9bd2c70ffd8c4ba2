import os
import signal

import hypothesis
import pytest

import sgcrypt
from sgcrypt import cache
from support import KERNELS

pytest_plugins = ["pytester"]

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, and children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# pytester and some tests move HOME, and would each fetch a kernel.
os.environ["SGCRYPT_CACHE"] = str(cache.root())


@pytest.fixture(scope="session", params=KERNELS)
def any_kernel(request):
    with sgcrypt.boot(request.param) as kernel:
        yield kernel
