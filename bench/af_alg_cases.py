"""The baseline of the `cases` row: what one would write without sgcrypt. It runs in the guest."""

import hashlib
import socket
import time

import hypothesis
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from hypothesis import strategies as st

from sgcrypt.strategies import sizes

# Slicing is far cheaper than having Hypothesis draw the data.
POOL = hashlib.shake_128(b"").digest(1 << 17)


@pytest.mark.parametrize("repeat", range(3))
def test_cases(repeat: int) -> None:
    listener = socket.socket(socket.AF_ALG, socket.SOCK_SEQPACKET)
    listener.bind(("skcipher", "cbc(aes)"))

    @hypothesis.seed(repeat)
    @hypothesis.settings(max_examples=1000, deadline=None, database=None)
    @hypothesis.given(
        sizes(1 << 16), st.sampled_from([16, 24, 32]), st.integers(0, 4096), st.booleans()
    )
    def case(size: int, key_size: int, start: int, encrypt: bool) -> None:
        data, key, iv = (POOL[start : start + it] for it in (max(16, size & ~15), key_size, 16))
        cipher = Cipher(algorithms.AES(key), modes.CBC(iv))
        listener.setsockopt(socket.SOL_ALG, socket.ALG_SET_KEY, key)
        with listener.accept()[0] as operation:
            direction = socket.ALG_OP_ENCRYPT if encrypt else socket.ALG_OP_DECRYPT
            operation.sendmsg_afalg([data], op=direction, iv=iv)
            output = operation.recv(len(data))
        assert output == (cipher.encryptor() if encrypt else cipher.decryptor()).update(data)

    start = time.perf_counter()
    case()
    print(f"\nseconds {time.perf_counter() - start}")
