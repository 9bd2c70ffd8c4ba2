"""The Python API, against a real kernel."""

import array
import hashlib
import hmac
import itertools
import random
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from hypothesis import given
from hypothesis import strategies as st

import sgcrypt
from sgcrypt import Buffer, Layout, drawing
from sgcrypt.client import selftest
from sgcrypt.strategies import layouts
from support import EXAMPLES, IV, KEY, MODULES, cbc, run_in_guest

DATA = random.Random(0).randbytes(1 << 16)


@pytest.fixture
def aes(kernel):
    return kernel.skcipher("cbc(aes)", key=KEY)


def test_64_mib_of_unaligned_vmalloc_memory_is_one_entry_for_each_page(aes):
    data = random.Random(1).randbytes(64 << 20)
    out = aes.encrypt(data, iv=IV, src=Buffer("vmalloc", offset=100))
    assert out.data == cbc(data)
    assert out.iv == out.data[-16:]
    shapes = [(it.offset, it.length) for it in out.src_entries]
    assert shapes == [(100, 3996)] + [(0, 4096)] * 16383 + [(0, 100)]
    assert len({it.pfn for it in out.src_entries}) == 16385


def test_a_large_output_is_in_memory_only_once(aes):
    data = bytes(8 << 20)
    tracemalloc.start()
    try:
        out = aes.encrypt(data, iv=IV, dst=[Buffer("kmalloc", length=100), Buffer("vmalloc")])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert out.data == cbc(data)
    assert len(data) < peak < 1.25 * len(data)


def test_mixed_buffers_on_every_kernel(any_kernel):
    aes, page = any_kernel.skcipher("cbc(aes)", key=KEY), any_kernel.page_size
    data = DATA[:4096] * (page // 1024)
    dst = [Buffer("kmalloc", length=16), Buffer("vmalloc")]
    out = aes.encrypt(data, iv=IV, src=Buffer("vmalloc", offset=100), dst=dst)
    assert out.data == cbc(data)
    assert [it.length for it in out.dst_entries] == [16, page, page, page, page - 16]
    assert aes.decrypt(out.data, iv=IV, in_place=True).data == data


@given(src=layouts(4096), dst=layouts(4096), blocks=st.integers(0, 256))
def test_any_layout_gives_the_reference_and_the_entries_that_are_drawn(kernel, src, dst, blocks):
    data = DATA[: 16 * blocks]
    out = kernel.skcipher("cbc(aes)", key=KEY).encrypt(data, iv=IV, src=src, dst=dst)
    assert out.data == cbc(data)
    drawn = drawing.cells(src, len(data), kernel.device.machine)
    assert [it[2:] for it in drawn] == [it[1:] for it in out.src_entries]


def test_exact_layouts(kernel):
    def shapes(layout, size):
        return [it[1:] for it in kernel.entries(layout, size)]

    assert shapes(Buffer("kmalloc", entry=3, gap=2), 7) == [(0, 3), (5, 3), (10, 1)]
    assert shapes(Buffer("kmalloc", merge=True), 4 << 20) == [(0, 4 << 20)]
    assert shapes(Buffer("kmalloc", merge=5000), 8000) == [(0, 5000), (904, 3000)]
    assert shapes(Buffer("kmalloc", offset=5, pages_before=2), 9) == [(8197, 9)]
    assert shapes(Buffer("vmap", offset=4090, pages_before=1), 9) == [(8186, 6), (4096, 3)]
    assert shapes(Layout([Buffer("kmalloc")], spare=4), 16) == [(0, 20)]
    assert shapes(Buffer("fenced", offset=7), 4100) == [(4092, 4), (0, 4096)]
    assert shapes(Buffer("fenced", entry=3, gap=2), 7) == [(4085, 3), (4090, 3), (4095, 1)]
    assert len(shapes(Buffer("vmalloc", entry=1), 50_000)) == 50_000
    apart = kernel.entries(Buffer("vmap", merge=True), 1 << 20)
    assert len(apart) == 256
    assert all(b.pfn != a.pfn + 1 for a, b in itertools.pairwise(apart))


@pytest.mark.parametrize("driver", ["cbc(aes-generic)", "cryptd(cbc(aes-generic))"])
@pytest.mark.parametrize(
    "where",
    [
        {"in_place": "two lists"},
        {"context": "softirq", "iv_at": Buffer("stack", offset=1)},
        {"src": Layout([Buffer("kmalloc", entry=1)], chain=3)},
    ],
)
def test_odd_requests(kernel, driver, where):
    cipher = kernel.skcipher(driver, key=KEY, key_at=Buffer("stack", offset=3))
    assert cipher.algorithm.asynchronous == driver.startswith("cryptd")
    assert cipher.encrypt(DATA[:160], iv=IV, **where).data == cbc(DATA[:160])


def test_data_may_be_any_buffer(aes):
    words = array.array("I", DATA[:64])
    assert aes.encrypt(words, iv=bytearray(IV)).data == cbc(DATA[:64])
    assert aes.encrypt(memoryview(DATA[:64])[::2], iv=IV).data == cbc(DATA[:64:2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda k, _: k.skcipher("cbc(aez)", key=KEY), r"did you mean .*cbc\(aes\)"),
        (lambda k, _: k.skcipher("sha256", key=KEY), "is of type hash"),
        (lambda k, _: k.skcipher("x" * 200, key=KEY), "has no skcipher named"),
        (lambda k, _: k.skcipher("cbc(aes)", key=bytes(17)), "key of 17 bytes.*16 to 32"),
        (lambda k, _: k.skcipher("cbc(aes)", key="secret"), "key must be bytes"),
        (lambda k, _: k.aead("gcm(aes)", key=KEY, tag_size=5), "refuses a tag of 5"),
        (lambda k, _: k.hash("hmac(sha256)"), "needs a key"),
        (lambda k, _: k.hash("sha256", key=KEY), "takes no key"),
        (lambda k, _: k.skcipher("xts(aes)", key=KEY).encrypt(b"x", iv=IV), "at least one block"),
        (lambda _, c: c.encrypt(bytes(16), iv=bytes(12)), "IV of 16 bytes, not 12"),
        (lambda _, c: c.encrypt(bytes(17), iv=IV), "multiple of its block size, 16"),
        (lambda _, c: c.encrypt(bytes(5 << 20), iv=IV, src=Buffer("kmalloc")), "4194304"),
        (lambda _, c: c.encrypt(bytes((256 << 20) + 16), iv=IV), "over the limit"),
        (lambda _, c: c.encrypt(bytes(32), iv=IV, src=Buffer("kmalloc", 16)), "hold 16 bytes"),
        (lambda _, c: c.encrypt(bytes(16), iv=IV, src=Buffer("vmap", offset=4096)), "within a"),
        (lambda _, c: c.encrypt(bytes(16), iv=IV, src=Buffer("highmem")), "no high memory"),
        (lambda _, c: c.encrypt(bytes(16), iv=IV, src=Buffer("heap")), "unknown memory"),
        (lambda k, _: k.entries(Buffer("vmalloc", entry=1), 2 << 20), "at most 1048576 entries"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_the_device_usable(kernel, aes, call, message):
    with pytest.raises(sgcrypt.Error, match=message):
        call(kernel, aes)
    assert aes.encrypt(DATA[:32], iv=IV).data == cbc(DATA[:32])


@pytest.mark.parametrize("in_place", [False, True])
def test_aead(kernel, in_place):
    gcm, nonce, assoc = kernel.aead("gcm(aes)", key=KEY), IV[:12], DATA[:5000]
    sealed = gcm.encrypt(DATA, iv=nonce, assoc=assoc, in_place=in_place).data
    assert sealed == AESGCM(KEY).encrypt(nonce, DATA, assoc)
    assert gcm.decrypt(sealed, iv=nonce, assoc=assoc, in_place=in_place).data == DATA
    with pytest.raises(sgcrypt.AuthenticationError):
        gcm.decrypt(sealed, iv=nonce, assoc=assoc[1:], in_place=in_place)
    short = kernel.aead("gcm(aes)", key=KEY, tag_size=8)
    assert short.encrypt(DATA, iv=nonce, assoc=assoc).data == sealed[:-8]


def test_hash_in_pieces_with_export(kernel):
    mac = kernel.hash("hmac(sha256)", key=DATA[:200])
    stream = mac.init().update(b"one")
    state = stream.export()
    stream.update(b"two").export()
    assert stream.final().data == hmac.digest(DATA[:200], b"onetwo", "sha256")
    assert mac.resume(state).finup(DATA).data == hmac.digest(DATA[:200], b"one" + DATA, "sha256")
    with pytest.raises(sgcrypt.InputError, match="finished"):
        stream.final()
    out = kernel.hash("sha256").digest(DATA, dst=Buffer("stack", offset=1))
    assert out.data == hashlib.sha256(DATA).digest()


def test_a_state_moves_to_another_hash_of_the_same_driver(kernel):
    state = kernel.hash("sha256-generic").init().update(b"one").export()
    resumed = kernel.hash("sha256-generic").resume(state)
    assert resumed.finup(b"two").data == hashlib.sha256(b"onetwo").digest()
    with pytest.raises(sgcrypt.InputError, match="only by the driver that exported it"):
        kernel.hash("sha224-generic").resume(state)


def test_a_new_key_and_tag_size_outlast_a_refusal_and_a_restore():
    sealed = AESGCM(KEY[:16]).encrypt(IV[:12], DATA[:50], b"")[:-8]
    with sgcrypt.boot() as kernel:
        gcm = kernel.aead("gcm(aes)", key=KEY)
        gcm.set_key(KEY[:16], key_at=Buffer("fenced"))
        gcm.set_tag_size(8)
        with pytest.raises(sgcrypt.InputError, match="key of 17 bytes"):
            gcm.set_key(KEY[:17])
        with pytest.raises(sgcrypt.InputError, match="tag of 5 bytes"):
            gcm.set_tag_size(5)
        assert gcm.encrypt(DATA[:50], iv=IV[:12]).data == sealed
        kernel.restore()
        assert gcm.encrypt(DATA[:50], iv=IV[:12]).data == sealed


def test_a_weak_key_is_refused_on_request(kernel):
    xts = kernel.skcipher("xts(aes)", key=KEY)
    with pytest.raises(sgcrypt.InputError, match="weak keys forbidden"):
        xts.set_key(bytes(32), forbid_weak=True)
    xts.set_key(bytes(32))


def test_no_simd_works_or_says_why_not(any_kernel):
    aes = any_kernel.skcipher("cbc(aes)", key=KEY)
    series = tuple(map(int, any_kernel.release.split(".")[:2]))
    if series < (6, 15) and any_kernel.device.link.target.arch.name == "amd64":
        assert aes.encrypt(DATA[:64], iv=IV, context="no simd").data == cbc(DATA[:64])
    else:
        with pytest.raises(sgcrypt.InputError, match="SIMD cannot be made unusable"):
            aes.encrypt(DATA[:64], iv=IV, context="no simd")


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("sha256-generic", "passed"),
        ("aes-generic", "passed"),
        ("rsa-generic", "passed"),
        ("digest_null-generic", "no test"),
        ("__cbc-aes-aesni", "no test"),
    ],
)
def test_the_kernels_self_tests_run_on_demand(kernel, name, outcome):
    kernel.skcipher("cbc-aes-aesni", key=KEY)
    kernel.hash("digest_null", key=b"")
    [driver] = [driver for driver in kernel.drivers() if driver.name == name]
    assert selftest.run(kernel.device, driver, 60).outcome == outcome
    assert kernel.device.link.read_file("/sys/module/cryptomgr/parameters/notests") == b"Y\n"


def test_threads_share_a_kernel(aes):
    pieces = [DATA[at : at + 4096] for at in range(40)]
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(lambda it: aes.encrypt(it, iv=IV).data, pieces))
    assert outputs == list(map(cbc, pieces))


def test_dropped_transforms_give_their_handles_back(kernel):
    drivers = {kernel.hash("sha256").driver for _ in range(4200)}
    assert len(drivers) == 1


def test_arena(kernel, aes):
    arena = kernel.arena(4096)
    requests = arena.requests()
    requests.encrypt(aes, src=16, dst=1000, length=32, iv=0)
    requests.encrypt(aes, src=48, dst=1032, length=32, iv=0)
    for data in (DATA[:64], DATA[64:128]):
        arena.memory[:80] = IV + data
        requests.run()
        assert arena.memory[1000:1064] == cbc(data)
    with pytest.raises(sgcrypt.InputError, match="overlap"):
        requests.encrypt(aes, src=16, dst=32, length=32, iv=0)


def test_an_arena_keeps_no_forged_plaintext(kernel):
    arena = kernel.arena(4096)
    arena.memory[100:148] = AESGCM(KEY).encrypt(bytes(12), DATA[:32], b"")[:-1] + b"?"
    requests = arena.requests()
    requests.decrypt(kernel.aead("gcm(aes)", key=KEY), src=100, dst=200, length=48, iv=0)
    with pytest.raises(sgcrypt.AuthenticationError):
        requests.run()
    assert arena.memory[200:232] == bytes(32)


def test_the_fast_path_from_c(any_kernel):
    expected = cbc(b"one block of it.", b"a key of sixteen", bytes(16)).hex()
    assert run_in_guest(any_kernel, EXAMPLES / "fast-path/encrypt.c") == (0, expected + "\n")


def test_insmod_passes_parameters_as_text(kernel):
    assert kernel.insmod(MODULES / "unclean", does="two words, $(and) more") == ["unclean"]
    assert "unclean: does two words, $(and) more\n" in kernel.log()
    kernel.rmmod("unclean")
    with pytest.raises(sgcrypt.ModuleError, match="not loaded"):
        kernel.rmmod("unclean")
    with pytest.raises(sgcrypt.InputError, match="did you mean does"):
        kernel.insmod(MODULES / "unclean", dose=1)
    with pytest.raises(sgcrypt.InputError, match="double quote"):
        kernel.insmod(MODULES / "unclean", does='x" other="y')


def test_a_crash_is_followed_by_a_fresh_guest_with_the_same_modules():
    with sgcrypt.boot() as kernel:
        kernel.insmod(EXAMPLES / "driver", fixed=True)
        acme = kernel.skcipher("cbc-acme", key=KEY)
        with pytest.raises(sgcrypt.ModuleError, match=r"kernel BUG at unclean\.c"):
            kernel.insmod(MODULES / "unclean", does="crash")
        assert acme.encrypt(DATA[:64], iv=IV, src=Buffer("kmalloc", entry=1)).data == cbc(DATA[:64])
        with pytest.raises(sgcrypt.ModuleError, match="in use"):
            kernel.rmmod("acme")
        acme.close()
        kernel.rmmod("acme")
    with pytest.raises(sgcrypt.InputError, match="closed"):
        acme.encrypt(bytes(16), iv=IV)


@pytest.mark.matrix
def test_high_memory_is_outside_the_linear_map():
    data = bytes(range(256)) * 64
    with sgcrypt.boot("6.1-armhf") as kernel:
        aes = kernel.skcipher("cbc(aes)", key=KEY)
        out = aes.encrypt(data, iv=IV, src=Buffer("highmem", offset=5), dst=Buffer("kmalloc"))
    assert out.data == cbc(data)
    # The machine's memory starts at 1 GiB, and at most 768 MiB of it is in the linear map.
    first_high = ((1024 + 768) << 20) // 4096
    assert min(it.pfn for it in out.src_entries) >= first_high > out.dst_entries[0].pfn
