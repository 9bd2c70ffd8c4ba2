"""What each algorithm should compute, from libraries that share no code with the kernel.

Only the forward direction is needed: a decryption is checked on the reference's ciphertext.
"""

import hashlib
import struct
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from cryptography.hazmat.decrepit.ciphers import algorithms as old
from cryptography.hazmat.decrepit.ciphers import modes as old_modes
from cryptography.hazmat.primitives import cmac, hashes
from cryptography.hazmat.primitives.ciphers import Cipher, CipherContext, aead, algorithms, modes
from cryptography.hazmat.primitives.hmac import HMAC

AUTH_KEY_SIZE = 24
"""An authenc key is this many bytes for the MAC, then the cipher's key."""


@dataclass(frozen=True)
class Reference:
    """`function` is, by the type of algorithm, one of

    - `(key, iv, plaintext) -> ciphertext`
    - `(key, iv, assoc, plaintext, tag_size) -> ciphertext + tag`
    - `(key or None, message) -> digest`
    """

    function: Callable[..., bytes]
    key_sizes: Sequence[int] | None = None
    """Those that the function takes, the usual one first. None: any that the driver takes."""
    max_length: int | None = None
    iv_copy: Callable[[bytes, bytes], bytes] = lambda key, iv: iv
    """From the key and the IV, what an AEAD with such a rule has at the end of `assoc`."""


TABLE: dict[str, Reference] = {}


def register(
    algorithm: str,
    function: Callable[..., bytes],
    key_sizes: Sequence[int] | None = None,
    **more: Any,
) -> None:
    """Add or replace the reference for an algorithm. The arguments are those of `Reference`."""
    TABLE[algorithm] = Reference(function, key_sizes, **more)


def _mode(cipher: Any, mode: Any) -> Callable[[bytes, bytes, bytes], bytes]:
    def encrypt(key: bytes, iv: bytes, data: bytes) -> bytes:
        context: CipherContext = Cipher(cipher(key), mode(iv) if iv else mode()).encryptor()
        return context.update(data)

    return encrypt


def _cts(cipher: Any) -> Callable[[bytes, bytes, bytes], bytes]:
    """CS3: the last two blocks always change places."""

    def encrypt(key: bytes, iv: bytes, data: bytes) -> bytes:
        block, padding = len(iv), -len(data) % len(iv)
        out = _mode(cipher, modes.CBC)(key, iv, data + bytes(padding))
        return out[: -2 * block] + out[-block:] + out[-2 * block : -block][: block - padding]

    return encrypt


def _rfc3686(key: bytes, iv: bytes, data: bytes) -> bytes:
    return _mode(algorithms.AES, modes.CTR)(key[:-4], key[-4:] + iv + b"\0\0\0\1", data)


def _chacha20(key: bytes, iv: bytes, data: bytes) -> bytes:
    """The kernel's counter has 32 bits. The library would carry into the nonce."""
    left = ((1 << 32) - int.from_bytes(iv[:4], "little")) * 64
    out = Cipher(algorithms.ChaCha20(key, iv), None).encryptor().update(data[:left])
    return out + _chacha20(key, bytes(4) + iv[4:], data[left:]) if len(data) > left else out


def _xchacha20(key: bytes, iv: bytes, data: bytes) -> bytes:
    """HChaCha20 is the first and last row of a ChaCha20 block, before its input is added."""
    block = _chacha20(key, iv[:16], bytes(64))
    rows = struct.unpack("<8I", block[:16] + block[48:])
    added = struct.unpack("<8I", b"expand 32-byte k" + iv[:16])
    subkey = struct.pack("<8I", *((a - b) % (1 << 32) for a, b in zip(rows, added, strict=True)))
    return _chacha20(subkey, iv[24:] + iv[16:24], data)


def _essiv(salted: bytes, iv: bytes) -> bytes:
    return _mode(algorithms.AES, modes.ECB)(hashlib.sha256(salted).digest(), b"", iv)


def _essiv_cbc(key: bytes, iv: bytes, data: bytes) -> bytes:
    return _mode(algorithms.AES, modes.CBC)(key, _essiv(key, iv), data)


def _gcm(cipher: Any) -> Callable[..., bytes]:
    def seal(key: bytes, iv: bytes, assoc: bytes, data: bytes, tag_size: int) -> bytes:
        context = Cipher(cipher(key), modes.GCM(iv)).encryptor()
        context.authenticate_additional_data(assoc)
        return context.update(data) + context.finalize() + context.tag[:tag_size]

    return seal


def _ccm(key: bytes, iv: bytes, assoc: bytes, data: bytes, tag_size: int) -> bytes:
    """iv[0] is one less than the size of the length field, which follows the nonce."""
    return aead.AESCCM(key, tag_size).encrypt(iv[1 : 15 - iv[0]], data, assoc)


def _rfc7539(key: bytes, iv: bytes, assoc: bytes, data: bytes, tag_size: int) -> bytes:
    return aead.ChaCha20Poly1305(key).encrypt(iv, data, assoc)[: len(data) + tag_size]


def _esp(inner: Callable[..., bytes], salt: int, before: bytes = b"", after: bytes = b"") -> Any:
    """The key ends in the start of the nonce. The IV's copy is not authenticated."""

    def seal(key: bytes, iv: bytes, assoc: bytes, data: bytes, tag_size: int) -> bytes:
        return inner(key[:-salt], before + key[-salt:] + iv + after, assoc[:-8], data, tag_size)

    return seal


def _rfc4543(key: bytes, iv: bytes, assoc: bytes, data: bytes, tag_size: int) -> bytes:
    return data + _gcm(algorithms.AES)(key[:-4], key[-4:] + iv, assoc + data, b"", tag_size)


def _authenc(digest: str, cipher: str) -> Callable[..., bytes]:
    def seal(key: bytes, iv: bytes, assoc: bytes, data: bytes, tag_size: int) -> bytes:
        out = TABLE[cipher].function(key[AUTH_KEY_SIZE:], iv, data)
        return out + TABLE[f"hmac({digest})"].function(key[:AUTH_KEY_SIZE], assoc + out)[:tag_size]

    return seal


def _essiv_iv(key: bytes, iv: bytes) -> bytes:
    return _essiv(key[AUTH_KEY_SIZE:] + key[:AUTH_KEY_SIZE], iv)


def _essiv_authenc(key: bytes, iv: bytes, *rest: Any) -> bytes:
    return _authenc("sha256", "cbc(aes)")(key, _essiv_iv(key, iv), *rest)


def _digest(kind: Any) -> Callable[[None, bytes], bytes]:
    return lambda _, data: _finish(hashes.Hash(kind()), data)


def _hmac(kind: Any) -> Callable[[bytes, bytes], bytes]:
    return lambda key, data: _finish(HMAC(key, kind()), data)


def _cmac(cipher: Any) -> Callable[[bytes, bytes], bytes]:
    return lambda key, data: _finish(cmac.CMAC(cipher(key)), data)


def _finish(context: Any, data: bytes) -> bytes:
    context.update(data)
    return bytes(context.finalize())


def _blake2b(bits: int) -> Callable[[bytes | None, bytes], bytes]:
    return lambda key, data: hashlib.blake2b(data, digest_size=bits // 8, key=key or b"").digest()


def _crc32(key: bytes | None, data: bytes) -> bytes:
    """The key is the seed. The kernel inverts neither it nor the result, as zlib does."""
    seed = int.from_bytes(key or b"", "little")
    return (zlib.crc32(data, seed ^ 0xFFFFFFFF) ^ 0xFFFFFFFF).to_bytes(4, "little")


def _plus(sizes: Sequence[int] | None, extra: int) -> list[int]:
    return [size + extra for size in sizes or ()]


_AES = (16, 24, 32)
_CLASSIC = {"ecb": modes.ECB, "cbc": modes.CBC}
_FEEDBACK = {"cfb": old_modes.CFB, "ofb": old_modes.OFB}
_CIPHERS = (
    ("aes", algorithms.AES, _AES, _CLASSIC | _FEEDBACK | {"ctr": modes.CTR}),
    ("sm4", algorithms.SM4, (16,), _CLASSIC | _FEEDBACK | {"ctr": modes.CTR}),
    ("camellia", old.Camellia, _AES, _CLASSIC | _FEEDBACK),
    ("des3_ede", old.TripleDES, (24,), _CLASSIC | _FEEDBACK),
)
_HASHES = {
    **{name: getattr(hashes, name.upper()) for name in ("md5", "sha1", "sm3")},
    **{f"sha{bits}": getattr(hashes, f"SHA{bits}") for bits in (224, 256, 384, 512)},
    **{f"sha3-{bits}": getattr(hashes, f"SHA3_{bits}") for bits in (224, 256, 384, 512)},
}

for _name, _cipher, _sizes, _modes in _CIPHERS:
    for _template, _class in _modes.items():
        register(f"{_template}({_name})", _mode(_cipher, _class), _sizes)
    register(f"cts(cbc({_name}))", _cts(_cipher), _sizes)
    register(f"cmac({_name})", _cmac(_cipher), _sizes)
for _name, _class in _HASHES.items():
    register(_name, _digest(_class), ())
    register(f"hmac({_name})", _hmac(_class))
for _bits in (160, 256, 384, 512):
    register(f"blake2b-{_bits}", _blake2b(_bits), (32, 1, 31, 63, 64))
register("crc32", _crc32, (4,))
register("xts(aes)", _mode(algorithms.AES, modes.XTS), (32, 64), max_length=16 << 20)
register("rfc3686(ctr(aes))", _rfc3686, _plus(_AES, 4))
register("chacha20", _chacha20, (32,))
register("xchacha20", _xchacha20, (32,))
register("essiv(cbc(aes),sha256)", _essiv_cbc, _AES)
register("gcm(aes)", _gcm(algorithms.AES), _AES)
register("gcm(sm4)", _gcm(algorithms.SM4), (16,))
register("ccm(aes)", _ccm, _AES)
register("rfc4106(gcm(aes))", _esp(_gcm(algorithms.AES), 4), _plus(_AES, 4))
register("rfc4309(ccm(aes))", _esp(_ccm, 3, b"\3", bytes(4)), _plus(_AES, 3))
register("rfc4543(gcm(aes))", _rfc4543, _plus(_AES, 4))
register("rfc7539(chacha20,poly1305)", _rfc7539, (32,))
register("rfc7539esp(chacha20,poly1305)", _esp(_rfc7539, 4), (36,))
for _name in ("md5", "sha1", "sha224", "sha256", "sha384", "sha512"):
    for _inner in ("cbc(aes)", "ctr(aes)", "rfc3686(ctr(aes))", "cbc(des3_ede)"):
        _keys = _plus(TABLE[_inner].key_sizes, AUTH_KEY_SIZE)
        register(f"authenc(hmac({_name}),{_inner})", _authenc(_name, _inner), _keys)
register(
    "essiv(authenc(hmac(sha256),cbc(aes)),sha256)",
    _essiv_authenc,
    _plus(_AES, AUTH_KEY_SIZE),
    iv_copy=_essiv_iv,
)
