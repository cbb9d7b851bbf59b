"""The tuner. Times are made up, so nothing here depends on the machine."""

import time
from pathlib import Path

import pytest

import xdsl_ext
from xdsl_ext.cli import main
from xdsl_ext.equivalence.functions import functions
from xdsl_ext.equivalence.inputs import Inputs
from xdsl_ext.tuning import tuner
from xdsl_ext.tuning.candidates import Candidates, Job, Reference
from xdsl_ext.tuning.search import Search
from xdsl_ext.tuning.worker import Failure, OutOfTime, Worker

SUM = """func.func @f(%x: tensor<8xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {
  %z = linalg.sub ins(%x, %y : tensor<8xf32>, tensor<8xf32>) outs(%x : tensor<8xf32>) -> tensor<8xf32>
  return %z : tensor<8xf32>
}"""


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("f.mlir").write_text(SUM)
    return lambda options: (main(f"tune f.mlir {options}".split()), *capsys.readouterr())


@pytest.fixture
def scores(monkeypatch):
    """For each option of one choice: a time, a time and then another, or what goes wrong."""
    scores = []

    class Fake:
        is_alive, option = True, None

        def __init__(self, job, waiting):
            pass

        def close(self):
            pass

        def call(self, method, *_):
            if method is Candidates.start:
                return Reference("automatic\n", None, 1.0)
            if method is Candidates.schedule:
                self.option = self.choose("size", len(scores))
                return f"script {self.option}\n", {"size": str(self.option)}
            score = 1.0 if self.option is None else scores[self.option]
            if isinstance(score, BaseException):
                raise score
            if method is Candidates.disagreement:
                return "result 0 differs" if score == "wrong" else None
            first, second = (
                (0.1, 0.1)
                if score == "wrong"
                else score
                if isinstance(score, tuple)
                else (score, score)
            )
            return first if method is Candidates.try_out else second

    monkeypatch.setattr(tuner, "Worker", Fake)
    return scores


def test_the_fastest_that_is_right_and_stays_fast_wins(cli, scores):
    scores += [
        1.5,
        "wrong",
        0.8,
        (0.2, 0.9),
        Failure("error: refused"),
        OutOfTime("late"),
        0.5,
        0.6,
    ]
    status, out, err = cli("--threads 1")
    assert status == 0 and out == (
        "// This takes 0.50 of the automatic schedule's time, on 1 thread.\n// size: 6\nscript 6\n"
    )
    assert "Tried 8 candidates, and none is left." in err
    assert "3 failed. The first: error: it changes the values: result 0 differs" in err


def test_the_automatic_schedule_wins_a_tie(cli, scores):
    scores += [1.2, 0.99, (0.5, 1.1)]
    assert cli("-o best.mlir")[:2] == (0, "")
    assert Path("best.mlir").read_text().endswith("\nautomatic\n")


def test_a_schedule_that_loses_is_told_its_best_choices(cli, scores):
    scores += [3.0, 2.0, 4.0]
    Path("mine.py").touch()
    status, out, err = cli("--schedule mine.py")
    assert status == 0 and out.endswith("\nautomatic\n")
    assert "takes 2.00 of the automatic schedule's time.\nsize: 1\n" in err


def test_ctrl_c_keeps_the_best_and_storage_resumes(cli, scores):
    scores += [1.0, 0.7, KeyboardInterrupt(), 0.9]
    options = "-o best.mlir --storage sqlite:///study.db"
    assert cli(options)[0] == 130 and "script 1" in Path("best.mlir").read_text()
    scores[2] = 0.8
    status, _, err = cli(options)
    assert status == 0 and "script 1" in Path("best.mlir").read_text()
    assert "Tried 3 candidates, and none is left." in err  # The best again, and the last two.
    scores[1] = "wrong"  # What a study says is only a hint.
    assert cli(options)[0] == 0 and "script 2" in Path("best.mlir").read_text()


def test_no_budget_gives_the_automatic_schedule(cli, scores):
    scores += [0.5, 0.5]
    assert cli("--budget 0")[1].endswith("\nautomatic\n")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o missing/best.mlir", "cannot write"),
        ("-o f.mlir", "it is an input"),
        ("-o best.mlir --storage nonsense", "cannot use the storage"),
        ("-o best.mlir", "no candidate could be measured"),
    ],
)
def test_a_failure_writes_nothing(cli, scores, options, message):
    scores += [Failure("error: refused")] * 2
    status, _, err = cli(options)
    assert status == 1 and message in err and not Path("best.mlir").exists()


def test_choices_that_depend_on_others_are_each_tried_once():
    def candidate(choose):
        packs = choose("packs", [0, 1])
        return packs, choose("rows", [0, 1, 2]), choose("width", [0, 1]) if packs else None

    search, tried = Search("study", None, 0), []
    while trial := search.ask():
        tried.append(candidate(trial.suggest_categorical))
        search.tell(trial, None if tried[-1][1] == 2 else 1.0 + sum(filter(None, tried[-1])))
    assert len(tried) == len(set(tried)) == 9
    assert tried[0] == (0, 0, None) and {*tried[1:4]} == {(1, 0, 0), (0, 1, None), (0, 2, None)}


def job(schedule):
    entry = functions(module := xdsl_ext.parse(SUM))["f"]
    return Job.of(module, entry, Inputs().arguments(entry.op), 1, False, schedule)


def test_a_candidate_with_other_values_is_found_out():
    def miscompile(s):
        op = s.match("linalg.sub").op
        op.operands[1] = op.operands[0]

    candidates = Candidates(job(None), lambda *_: 0)
    candidates._write = miscompile
    candidates.start(None)
    assert candidates.disagreement() is None
    candidates.schedule()
    candidates.try_out(0)
    assert "result 0" in candidates.disagreement()


def test_neither_a_lucky_call_nor_an_aligned_array_decides(monkeypatch):
    rounds = iter([[[0.5], [2.0]], [[2.4], [2.0]], [[2.4], [2.0]]])

    def take_turns(functions, arguments, seconds):
        assert [array.ctypes.data % 64 for array in arguments] == [16, 16]
        return next(rounds)

    monkeypatch.setattr("xdsl_ext.tuning.candidates.take_turns", take_turns)
    candidates = Candidates(job(None), lambda *_: 0)
    candidates.start(None)
    assert candidates.ratio(0, 3) == 1.2


def test_a_candidate_that_hangs_is_ended(tmp_path):
    (path := tmp_path / "hangs.py").write_text(
        "import time\ndef schedule(s): s.choose('x', [0, 1]); time.sleep(1000)"
    )
    worker = Worker(job(str(path)), lambda: None)
    worker.choose = lambda *_: setattr(worker, "deadline", time.monotonic()) or 0
    with pytest.raises(OutOfTime):
        worker.call(Candidates.schedule)
    assert not worker.is_alive


def test_a_real_search_goes_on_after_a_crash(cli):
    Path("mine.py").write_text(
        "import os\ndef schedule(s):\n"
        " s.tile_using_for(s.match('linalg.sub'), [s.choose('size', [2, 0, 4]) or os._exit(3)])"
    )
    status, _, err = cli(
        "--schedule mine.py -o best.mlir --budget 900 --time-limit 900 --threads 1"
    )
    assert status == 0 and "Tried 3 candidates" in err and "ended the process (status 3)" in err
    assert main(["check", "f.mlir", "--schedule", "best.mlir"]) == 0
