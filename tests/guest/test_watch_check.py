"""What `sgcrypt check` makes of watching: faults, coverage, fallbacks and guided cases."""

import random

import pytest

from support import EXAMPLES, MODULES, check, parameter_options, sgcrypt, with_seeds

SOURCE = MODULES / "watched"
slow = pytest.mark.matrix


def parameters(seed):
    rng = random.Random(seed)
    return {
        "threshold": rng.randrange(100, 3000),
        "size": 8 * rng.randrange(4, 200) + 4,
        "odd_length": 16 * rng.randrange(1100, 1500),
        "odd_entry": rng.randrange(2200, 3000),
        "odd_count": rng.randrange(140, 180),
    }


def check_watched(folder, name, seed, status, *more, most="4k", **changes):
    driver, given = f"watched-{name}", parameter_options(parameters(seed) | changes)
    options = "--module", SOURCE, *given, "--max-size", most, "--seed", seed, *more
    done, results = check(folder, driver, *options, status=status)
    return done, results[driver]


SYMPTOMS = {
    "leak": "leak",
    "leak-pages": "leak",
    "leak-mapping": "leak",
    "sleep-alloc": "sleep in atomic context",
    "sleep-mutex": "sleep in atomic context",
    "write-freed": "bad use of memory",
    "write-beyond": "bad use of memory",
}


@pytest.mark.parametrize(("name", "seed"), with_seeds(SYMPTOMS, [("leak", 1)]))
def test_a_misdeed_is_shrunk_explained_and_replayed(tmp_path, name, seed):
    [failure] = check_watched(tmp_path, name, seed, status=1)[1]["failures"]
    assert failure["symptom"] == SYMPTOMS[name]
    assert failure["length"] == parameters(seed)["threshold"] // 16 * 16 + 16
    assert f"(watched_{name.replace('-', '_')})" in failure["explanation"]
    replay = sgcrypt("replay", failure["case_file"], "--module", SOURCE, status=1)
    assert SYMPTOMS[name] in replay.stdout


@slow
@pytest.mark.parametrize("name", ["leak-seldom", "leak-transform"])
def test_a_leak_without_a_threshold_is_one_failure(tmp_path, name):
    [failure] = check_watched(tmp_path, name, 1, status=1)[1]["failures"]
    assert failure["symptom"] == "leak"


@slow
def test_a_large_leak_does_not_exhaust_the_guest(tmp_path):
    result = check_watched(tmp_path, "leak", 1, status=1, threshold=0, size=256 << 10)[1]
    assert [failure["symptom"] for failure in result["failures"]] == ["leak"]


@pytest.mark.parametrize(
    ("name", "seed"), with_seeds(["odd-length", "odd-entry", "odd-count"], [("odd-length", 1)])
)
def test_comparisons_lead_to_a_fault_at_one_odd_number(tmp_path, name, seed):
    [failure] = check_watched(tmp_path, name, seed, status=1, most="24k")[1]["failures"]
    assert failure["symptom"] == "wrong return code"
    if name == "odd-length":
        assert failure["length"] == parameters(seed)["odd_length"]
    if name == "odd-count":
        assert failure["entries"] == parameters(seed)["odd_count"]
    if name == "odd-entry":
        assert "(watched_odd_entry)" in failure["explanation"]


@pytest.mark.parametrize(("name", "seed"), with_seeds(["sound-tidy", "sound-ring", "sound-late"]))
def test_a_sound_driver_passes(tmp_path, name, seed):
    result = check_watched(tmp_path, name, seed, status=0)[1]
    assert result["fallback"]["handed_on"] == 0


DEBUG = "--kernel=6.12-debug", "--cases=0"
ALLOCATORS = {
    "alloc-unchecked": ("crash", "watched_alloc_unchecked"),
    "alloc-leak": ("leak", "watched_alloc_leak"),
    "alloc-sticky": ("wrong return code", "watched_alloc_sticky"),
    "alloc-in-init": ("crash", "watched_init_tfm"),
}


@pytest.mark.parametrize(("name", "seed"), with_seeds(ALLOCATORS))
def test_each_allocation_fails_in_turn(tmp_path, name, seed):
    symptom, function = ALLOCATORS[name]
    [failure] = check_watched(tmp_path, name, seed, 1, *DEBUG, most="5k")[1]["failures"]
    assert failure["symptom"] == symptom
    assert f"({function}) had been made to fail" in failure["explanation"]
    assert symptom in sgcrypt("replay", failure["case_file"], "--module", SOURCE, status=1).stdout


@slow
@pytest.mark.parametrize("name", ["sound-tidy", "sound-fallback"])
def test_a_sound_driver_bears_allocations_that_fail(tmp_path, name):
    result = check_watched(tmp_path, name, 1, 0, *DEBUG, most="5k")[1]
    assert not any("allocations that fail" in text for text in result["left_out"])


def test_coverage_and_the_fallback_are_reported(tmp_path):
    source, lcov = EXAMPLES / "driver", tmp_path / "acme.info"
    options = "--param", "fixed=1", "--max-size", "1k", "--cases", 0, "--coverage", lcov
    done, results = check(tmp_path, "--module", source, *options, status=0)
    coverage, fallback = results["cbc-acme"]["coverage"], results["cbc-acme"]["fallback"]
    assert coverage["functions_not_reached"] == ["ring_bytes"]
    assert f"SF:{source.resolve()}/acme.c\n" in lcov.read_text()
    assert f"LF:{coverage['lines']}\nLH:{coverage['lines_reached']}\n" in lcov.read_text()
    assert fallback["handed_on"] > 0.9 * fallback["requests"] > 1000
    assert "and never ran ring_bytes" in done.stdout
    assert f"of its requests to {fallback['driver']}" in done.stdout


def test_coverage_needs_a_file_that_can_be_written(tmp_path):
    done = sgcrypt("check", "--coverage", "-", status=2)
    assert "--coverage takes the name of a file" in done.stderr
