"""A pass is a claim about every case: each one of base's suite and of head's ends with a verdict."""

import pytest

from tests.gate.toy import BARE, COUNTS, SITE, Toy

OTHER = "def track_other(): return 1"


@pytest.fixture
def toy(tmp_path):
    toy = Toy(tmp_path, "from toy import COST\ndef track_cost(): return COST")
    toy.write("benchmarks/other.py", OTHER)
    return toy


def test_a_benchmark_that_now_imports_something_new_still_guards_its_case(toy):
    first = toy.commit()
    assert toy.run("nightly").status == 0
    toy.write("benchmarks/suite.py", "from toy import COST, EXTRA\ndef track_cost(): return COST")
    culprit = toy.commit(COST=300, EXTRA=1)
    toy.commit(MORE=1)
    for command in (("gate", first, "--bisect"), ("nightly",), ("nightly",)):
        result = toy.run(*command)
        case = result["suite.track_cost"]
        assert (result.status, case["ratio"], case["culprit"]) == (1, pytest.approx(3), culprit)
        assert "each commit ran its own version" in result.out
    assert {case.next_reference for case in toy.records[-1].cases} == {first}


def test_a_lighter_benchmark_hides_no_slowdown(toy):
    base = toy.commit()
    toy.write("benchmarks/suite.py", "from toy import COST, PARTS\ndef track_cost(): return COST / PARTS")
    result = toy.run("gate", base, toy.commit(COST=300, PARTS=3))
    assert (result.status, result["suite.track_cost"]["ratio"]) == (1, pytest.approx(3))
    assert "base's version on both commits" in result.out


def test_a_renamed_function_is_measured_by_each_commits_own_benchmark(toy):
    base = toy.commit()
    del toy.values["COST"]
    toy.write("benchmarks/suite.py", "from toy import PRICE\ndef track_cost(): return PRICE")
    same, slow = toy.commit(PRICE=100), toy.commit(PRICE=300)
    for checkout in (slow, base):  # The working tree need not be head's.
        toy.git("checkout", "-q", checkout)
        assert [toy.run("gate", base, head).status for head in (same, slow)] == [0, 1]


def test_values_in_different_units_are_not_compared(toy):
    base = toy.commit()
    toy.write("benchmarks/suite.py", "from toy import MS\ndef track_cost(): return MS\ntrack_cost.unit = 'ms'")
    assert toy.run("gate", base, toy.commit(MS=100_000))["suite.track_cost"]["ratio"] == 1


@pytest.mark.parametrize(
    "benchmark",
    [
        "import toy\ndef track_extra(): return toy.EXTRA",
        "import toy\nSIZE = toy.EXTRA\ndef track_extra(): return SIZE",
        "import toy\ndef setup_cache(): return toy.EXTRA\ndef track_extra(cached): return cached",
        "import os, toy\nhasattr(toy, 'EXTRA') or os.abort()\ndef track_extra(): return 1",
    ],
    ids=["call", "import", "setup_cache", "abort"],
)
def test_a_benchmark_of_something_new_is_new(toy, benchmark):
    base = toy.commit()
    toy.write("benchmarks/extra.py", benchmark)
    result = toy.run("gate", base, toy.commit(EXTRA=1))
    assert result.status == 0
    assert result.verdicts == {
        "extra.track_extra": "new",
        "other.track_other": "unchanged",
        "suite.track_cost": "unchanged",
    }


def test_a_new_benchmark_that_does_not_run_is_no_pass(toy):
    base = toy.commit()
    toy.write("benchmarks/call.py", "def track_it(): return 1 / 0")
    toy.write("benchmarks/module.py", "import nowhere")
    result = toy.run("gate", base, toy.commit())
    assert (result.status, result.verdicts["call.track_it"], result.verdicts["module"]) == (2, "broken", "broken")
    assert "No module named 'nowhere'" in toy.run("gate", base, "--bench", "track_cost").out


@pytest.mark.parametrize(
    "instead",
    [
        "",
        "def track_price(): return 1",
        "def track_cost(): return 1\ntrack_cost.skip_benchmark = True",
        "def setup(): raise NotImplementedError\ndef track_cost(): return 1",
    ],
    ids=["deleted", "renamed", "marked", "skipped"],
)
def test_a_benchmark_that_goes_runs_one_last_time(toy, instead):
    base = toy.commit()
    toy.write(".gitattributes", "benchmarks export-ignore")
    toy.write("benchmarks/suite.py", instead)
    gone = toy.commit(OTHER=1)
    assert toy.run("gate", base).status == 0
    slow = toy.commit(COST=300)
    result = toy.run("gate", base)
    assert (result.status, result["suite.track_cost"]["ratio"]) == (1, pytest.approx(3))
    assert "base's version ran on both commits" in result.out
    assert "suite.track_cost" not in toy.run("gate", gone, slow).verdicts


def test_a_benchmark_that_goes_with_its_function_is_removed_until_accepted(toy):
    base = toy.commit()
    del toy.values["COST"]
    (toy.root / "benchmarks/suite.py").unlink()
    culprit = toy.commit()
    result = toy.run("gate", base, toy.commit(OTHER=1), "--bisect")
    case = result["suite.track_cost"]
    assert (result.status, case["verdict"], case["culprit"]) == (2, "removed", culprit)
    assert toy.run("accept", "suite.track_cost", "--reason", "Gone").status == 0
    assert toy.run("gate", base, toy.commit()).status == 0


def test_an_older_suite_finds_its_data_and_may_lie_elsewhere(toy):
    toy.write(".gitignore", "/results/\n*.dat\n")
    toy.write("scale.txt", "2")
    toy.write(
        "benchmarks/suite.py",
        """
        import pathlib, toy
        HERE = pathlib.Path(__file__).parent
        def track_cost():
            return toy.COST * int((HERE / "../scale.txt").read_text()) * int((HERE / "fetched.dat").read_text())
        """,
    )
    base = toy.commit()
    toy.git("mv", "benchmarks", "perf")
    toy.configure(**BARE, benchmark_dir="perf")
    toy.write("perf/suite.py", "")
    toy.write("perf/fetched.dat", "5")
    result = toy.run("gate", base, toy.commit(COST=300))
    assert (result.status, result["suite.track_cost"]["value"]) == (1, 3000)


def test_a_benchmark_that_is_newer_than_both_commits_is_skipped(toy):
    base, head = toy.commit(), toy.commit(COST=101)
    toy.write("benchmarks/extra.py", "import toy\ndef track_extra(): return toy.EXTRA")
    toy.write("benchmarks/more.py", "from toy import EXTRA")
    toy.commit(EXTRA=1)
    result = toy.run("gate", base, head)
    assert (result.status, result.report["skipped"]) == (0, ["extra.track_extra"])


@pytest.mark.parametrize(
    ("benchmark", "name"),
    [("import toy\ndef track_it(): return toy.WORKS", "old.track_it"), ("from toy import WORKS", "old")],
    ids=["case", "module"],
)
def test_what_was_already_broken_stops_a_night_and_no_pull_request(toy, benchmark, name):
    toy.write("benchmarks/old.py", benchmark)
    base, _ = toy.commit(), toy.commit(COST=101)
    result = toy.run("gate", base)
    assert (result.status, result[name]["verdict"], result[name]["set_aside"]) == (0, "broken", True)
    assert "already broken" in result.out
    assert [toy.run("nightly").status for _ in range(2)] == [2, 2]
    assert "(broken)" in toy.run("accept", name, "--reason", "Needs a GPU").out
    for cost, status in ((102, 0), (103, 0), (300, 1)):
        toy.commit(COST=cost)
        night = toy.run("nightly")
        assert (night.status, night[name]["set_aside"]) == (status, True)


def test_an_accept_sets_aside_one_breakage_and_not_the_next(toy, monkeypatch):
    toy.write("benchmarks/old.py", "import os, toy\ndef track_it(): return toy.WORKS / int(os.environ['GPUS'])")
    monkeypatch.setenv("GPUS", "1")
    toy.commit()
    toy.run("nightly")
    toy.run("accept", "old.track_it", "--reason", "Later")
    toy.commit()
    assert toy.run("nightly").status == 0
    toy.commit(WORKS=1)
    mended = toy.run("nightly")
    assert (mended.status, mended.verdicts["old.track_it"]) == (0, "new")
    monkeypatch.setenv("GPUS", "0")
    toy.commit()
    assert toy.run("nightly").status == 2


def test_a_reference_that_stops_running_does_not_make_its_case_new(toy, monkeypatch):
    toy.write("benchmarks/suite.py", "import os, toy\ndef track_cost(): return toy.COST + os.environ.get(toy.NAME, 0)")
    toy.commit(NAME="'OLD'")
    toy.run("nightly")
    monkeypatch.setenv("OLD", "breaks the baseline")
    toy.commit(NAME="'NEW'", COST=300)
    night = toy.run("nightly")
    assert (night.status, night.verdicts["suite.track_cost"]) == (2, "broken")
    toy.run("accept", "suite.track_cost", "--reason", "Checked by other means")
    toy.commit()
    assert [toy.run("nightly").status for _ in range(2)] == [0, 0]


def test_parameters_whose_reprs_vary_are_measured(tmp_path):
    suite = """
        import functools, random, toy

        class Bag:
            def __repr__(self):
                return "".join(set("abcdefg"))

        def track_it(value):
            return toy.COST if value in (set("abcdefg"), "c") or callable(value) else 1
        track_it.params = [set("abcdefg"), {"k": [frozenset("xyz")]}, functools.partial(Bag), Bag()]
        track_it.params += [random.random(), toy]

        def track_shuffled(letter):
            return toy.COST if letter == "c" else 1
        track_shuffled.params = list(set("abc"))
    """
    toy = Toy(tmp_path, suite)
    result = toy.run("gate", toy.commit(), toy.commit(COST=300))
    assert (result.status, result.report["skipped"], len(result.verdicts)) == (1, [], 9)
    assert set(result.verdicts.values()) == {"regressed", "unchanged"}
    assert {name for name, verdict in result.verdicts.items() if verdict == "regressed"} == {
        "suite.track_it({'a', 'b', 'c', 'd', 'e', 'f', 'g'})",
        "suite.track_it(functools.partial(<class 'benchmarks.suite.Bag'>))",
        "suite.track_shuffled(c)",
    }
    assert {"suite.track_it(<value 4>)", "suite.track_it(<value 5>)"} <= result.verdicts.keys()


@pytest.mark.parametrize("kind", ["env", "env_nobuild"])
def test_each_side_has_its_own_matrix(tmp_path, kind):
    toy = Toy(tmp_path, "import os\ndef track_cost(): return int(os.environ['COST'])")
    toy.write("pyproject.toml", '[tool.tokwatch]\nsources = ["toy"]')
    toy.configure(**BARE, matrix={kind: {"COST": ["100"]}})
    base = toy.commit()
    assert toy.run("nightly").status == 0
    toy.configure(**BARE, matrix={kind: {"COST": ["300"]}})
    culprit, _ = toy.commit(), toy.commit(OTHER=1)
    for command in (("gate", base, "--bisect"), ("nightly",)):
        result = toy.run(*command)
        case = result["suite.track_cost"]
        assert (result.status, case["ratio"], case["culprit"]) == (1, pytest.approx(3), culprit)
        assert "Head changes matrix, so each side was built with its own." in result.out
    toy.write("pyproject.toml", "[tool.tokwatch]\ncommit_pins = false")
    result = toy.run("gate", base)
    assert result.status == 0
    assert "Head changes matrix, and that was not measured" in result.out


def test_each_side_has_its_own_copy_of_a_file_of_pins(tmp_path):
    toy = Toy(tmp_path, "import dependency\ndef track_cost(): return dependency.COST")
    copy = f"python -c 'import shutil, sys; shutil.copy(*sys.argv[2:])' install {{conf_dir}}/pins {SITE}/dependency.py"
    toy.configure(**{**BARE, "build_command": [copy, *BARE["build_command"]]})
    toy.write("pins", "COST = 100")
    base = toy.commit()
    toy.write("pins", "COST = 300")
    assert toy.run("gate", base, toy.commit())["suite.track_cost"]["ratio"] == pytest.approx(3)


def test_a_commit_may_mend_the_build_commands_but_pins_that_fail_are_no_pass(tmp_path):
    toy = Toy(tmp_path, COUNTS, {**BARE, "build_command": ["python missing.py"]})
    rotten = toy.commit()
    toy.configure(**BARE, matrix={"env": {"PYTHONHOME": ["/nowhere"]}})
    bad_pin = toy.commit()
    toy.configure(**BARE)
    toy.commit(COST=101)
    result = toy.run("gate", rotten)
    assert result.status == 0
    assert "Head changes build_command, and that was not measured" in result.out
    result = toy.run("gate", bad_pin)
    assert result.status == 2
    assert "It was built with its own matrix" in result.out


def test_bisection_finds_where_a_case_stopped_running(tmp_path):
    suite = """
        import time, toy
        def time_hangs(): time.sleep(toy.WAIT)
        time_hangs.timeout = 2
        def track_crashes(): return 1 / toy.COST
    """
    toy = Toy(tmp_path, suite)
    toy.write("benchmarks/edited.py", OTHER)
    base = toy.commit(WAIT=0.01)
    crash = toy.commit(COST=0)
    toy.write("benchmarks/edited.py", "def track_other(): return missing")
    edit, hang = toy.commit(), toy.commit(WAIT=600)
    toy.commit(OTHER=1)
    result = toy.run("gate", base, "--bisect")
    assert result.status == 2
    assert {case["name"]: case["culprit"] for case in result.report["cases"]} == {
        "edited.track_other": edit,
        "suite.time_hangs": hang,
        "suite.track_crashes": crash,
    }
