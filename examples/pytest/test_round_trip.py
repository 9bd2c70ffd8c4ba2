"""A property of your own. Run it with `pytest examples/pytest --sgcrypt-kernel 6.1`."""

from hypothesis import given, settings
from hypothesis import strategies as st

from sgcrypt.strategies import layouts


@settings(deadline=None, derandomize=True)
@given(data=st.binary(max_size=5000), src=layouts(), dst=layouts())
def test_round_trip(kernel, data, src, dst):
    aes = kernel.skcipher("ctr(aes)", key=bytes(range(16)))
    sealed = aes.encrypt(data, iv=bytes(16), src=src, dst=dst)
    assert aes.decrypt(sealed.data, iv=bytes(16), src=dst, dst=src).data == data
