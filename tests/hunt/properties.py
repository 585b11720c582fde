"""What must hold of every declaration. A new property is a function listed in `PROPERTIES`."""

import ctypes
import inspect
import keyword
import random
import signal
import subprocess
import tempfile
import time
import traceback
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np
import sympy as sp

import symfisher as sf
from symfisher import errors

from .generator import call
from .numerics import gradient
from .oracle import scalars

FAULTS = ("wrong", "false refusal", "traceback", "slow", "spelling")
TOLERANCE = 2e-6
DECLINED = np.array(np.nan)
# A refusal in these words makes a claim about the model, which the oracle can contradict.
CLAIMS = ("NotRegularError", "SingularInformationError", "does not exist", "mass", "negative")


class NoAnswer(Exception):
    """A call gave no result. `refusal` is its error, unless it was a fault."""

    def __init__(self, refusal=None):
        self.refusal = refusal


class OutOfTime(BaseException):
    """Not an Exception, so that the code that is being timed cannot swallow it."""


@dataclass
class Outcome:
    """`status` says what became of the information, and `findings` are pairs of kind and text."""

    status: str = "unanswered"
    findings: list = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)

    @property
    def faults(self):
        return [finding for finding in self.findings if finding[0] in FAULTS]


@contextmanager
def cpu_limit(seconds):
    def stop(*_):
        raise OutOfTime

    if seconds is None:
        yield
        return
    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds, 1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


class Trial:
    """One declaration under test. Each call to symfisher is a line of Python, run by `run`."""

    def __init__(self, declared, seconds=None, show=None):
        self.declared, self.seconds, self.show = declared, seconds, show or (lambda line: None)
        self.rng = random.Random(f"trial {declared.seed}")
        self.outcome, self.names, self._truths = Outcome(), {"sf": sf}, {}
        self.points = [self.point(is_extreme) for is_extreme in (False, True)]
        self.points.append(self.round_point())
        self.information = []  # Pairs of a point and the compiled information there.

    def point(self, is_extreme=False):
        declared, rng = self.declared, self.rng
        ranges = declared.params | declared.given
        point = {n: r.draw(rng, is_extreme and rng.random() < 0.7) for n, r in ranges.items()}
        if declared.sizes:
            point["N"] = rng.choice(declared.sizes)
        for name, r in declared.sequences.items():
            point[name] = [r.draw(rng) for _ in range(point["N"])]
        return point

    def round_point(self):
        """Values that people type, which may fall on a limit or where two cases meet."""
        point, rng = self.point(), self.rng
        for name, r in (self.declared.params | self.declared.given).items():
            number = Fraction(rng.choice(r.constants.split()))
            point[name] = type(r.usual[0])(number)
        return point

    def arguments(self, point, spelling=None):
        spelling = spelling or self.declared.model
        packed = {
            v: np.vectorize(point.get)(names).tolist() for v, names in self.declared.packed.items()
        }
        return {
            name + "_" * keyword.iskeyword(name): value
            for name, value in (point | packed | spelling.more).items()
            if name not in spelling.without
        }

    def note(self, kind, text):
        self.outcome.findings.append((kind, " ".join(text.split())))
        self.show(f"# {kind}: {text}")

    def run(self, source, name="_"):
        self.show(source if name == "_" else f"{name} = {source}")
        start = time.process_time()
        try:
            with cpu_limit(self.seconds):
                self.names[name] = eval(source, self.names)
            return self.names[name]
        except OutOfTime:
            self.note("slow", f"{source} took over {self.seconds} s")
        except errors.CheckFailedError as error:
            self.note("wrong", f"{source}: {error}")
        except errors.SymfisherError as error:
            raise NoAnswer(error) from error
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = [f for f in frames if Path(sf.__file__).parent in Path(f.filename).parents][-1:]
            where = "".join(f" in {Path(f.filename).name}:{f.lineno}" for f in last)
            self.note("traceback", f"{source}: {error!r}{where}")
        finally:
            if (spent := time.process_time() - start) > 0.5:
                self.show(f"# {spent:.1f} s")
        raise NoAnswer

    def test(self, properties):
        for holds in properties:
            try:
                holds(self)
            except NoAnswer as failure:
                if failure.refusal:
                    self.note("refusal", f"{holds.__name__}: {failure.refusal!r}")

    def derive(self, source, name):
        """Derive a formula under this name, and compile it as `name_at`."""
        formula = self.run(source, name)
        self.outcome.counts["results"] += 1
        if formula.quick_check.verdict == "inconclusive":
            self.note("inconclusive", f"{source}: {formula.quick_check}")
        self.run(f"{name}.compile()", f"{name}_at")
        return formula

    def value(self, function, point, spelling=None):
        """The value of a compiled function as an array, which is `DECLINED` if it raised."""
        arguments = ", ".join(f"{k}={v}" for k, v in self.arguments(point, spelling).items())
        try:
            found = self.run(f"{function}({arguments})")
        except NoAnswer as failure:
            if not isinstance(failure.refusal, errors.AccuracyError):
                raise
            return DECLINED
        return np.squeeze(np.array(found.tolist() if hasattr(found, "tolist") else found, float))

    def truth(self, question, point):
        key = question, repr(point)
        if key not in self._truths:
            with np.errstate(all="ignore"):
                self._truths[key] = np.squeeze(getattr(self.declared.oracle, question)(point))
        return self._truths[key]

    def compare(self, what, point, claim, truth, tolerance=TOLERANCE, floor=1e-9):
        verdict = verdict_on(claim, truth, tolerance, floor)
        self.outcome.counts["comparisons"] += 1
        if claim is DECLINED and verdict == "wrong":
            self.note("no value", f"{what} raises AccuracyError, but is finite, at {point}")
        elif verdict != "agrees":
            self.note(verdict, f"{what} is {claim.tolist()}, not {truth.tolist()}, at {point}")

    def refused(self, what, error, truths):
        """Judge a refusal by the true values, and return the verdict."""
        is_finite = any(np.isfinite(truth).all() for truth in truths)
        if not is_finite and any(np.isinf(truth).any() for truth in truths):
            return "rightly refused"
        is_false = is_finite and any(claim in repr(error) for claim in CLAIMS)
        self.note("false refusal" if is_false else "refusal", f"{what}: {error!r}")
        return "refused"


def verdict_on(claim, truth, tolerance=TOLERANCE, floor=1e-9):
    """Whether a claim "agrees", is "wrong", or is "unsettled" because the truth is."""
    if np.isinf(truth).any():
        if not np.isfinite(claim).all():
            return "agrees"
        # An integral on the verge of diverging looks as if it did, and then its value is huge.
        return "unsettled" if abs(claim).max() > 1e6 else "wrong"
    if np.isnan(truth).any():
        return "unsettled"
    if claim.shape != truth.shape:
        return "wrong"
    scale = np.sqrt(abs(np.outer(*[truth.diagonal()] * 2))) if truth.ndim == 2 else abs(truth)
    return "agrees" if (abs(claim - truth) <= tolerance * scale + floor).all() else "wrong"


def beside_a_limit(trial, formula, point):
    """Two points in the declared domain, one on each side of a condition of the formula."""
    ranges = trial.declared.params | trial.declared.given
    conditions = [c for c in formula.conditions if isinstance(c, sp.Gt | sp.Ge | sp.Lt | sp.Le)]
    for condition in trial.rng.sample(conditions, len(conditions)):
        symbols = sorted(condition.free_symbols, key=str)
        if any(str(symbol) not in scalars(point) for symbol in symbols):
            continue
        for name in (str(symbol) for symbol in symbols if str(symbol) in ranges):
            ends = ranges[name].usual + ranges[name].extreme
            if isinstance(ends[0], int):
                continue
            grid = np.linspace(min(ends), max(ends), 14).round(4).tolist()
            line = [point | {name: number} for number in grid]
            margin = condition.gts - condition.lts
            margins = [margin.xreplace({s: sp.Float(p[str(s)]) for s in symbols}) for p in line]
            for (a, at_a), (b, at_b) in pairwise(zip(line, margins, strict=True)):
                if (at_a * at_b).is_negative:
                    return [a, b]
    return []


def is_excluded(formula, point):
    """Whether the point is a zero of a divisor that the formula names, as at a resonance."""
    values = {s: sp.S(x) for s in formula.expr.free_symbols if (x := scalars(point).get(str(s)))}
    divisors = {power.base for power in formula.expr.atoms(sp.Pow) if power.exp.is_negative}
    named = (c.lhs for c in formula.conditions if isinstance(c, sp.Ne) and c.lhs in divisors)
    return any(divisor.xreplace(values) == 0 for divisor in named)


def information_is_true(trial):
    """Values and conditions agree with the oracle, and the matrix is a covariance."""
    trial.points = [p for p in trial.points if not is_excluded(trial.names["info"], p)]
    trial.points += beside_a_limit(trial, trial.names["info"], trial.points[0])
    for point in trial.points:
        claim = trial.value("info_at", point)
        trial.information.append((point, claim))
        trial.compare("fisher", point, claim, trial.truth("fisher", point))
        if np.isfinite(claim).all():
            matrix, size = np.atleast_2d(claim), abs(claim).max()
            if max(abs(matrix - matrix.T).max(), -np.linalg.eigvalsh(matrix)[0]) > 1e-8 * size:
                trial.note("wrong", f"fisher is no covariance at {point}: {claim.tolist()}")
    if all(claim is DECLINED for _, claim in trial.information):
        truths = [trial.truth("fisher", point) for point in trial.points]
        trial.outcome.status = trial.refused("fisher", errors.AccuracyError("no value"), truths)


def spellings_agree(trial):
    """Another spelling, observation, route or order of fixing gives the same information."""
    if (twin := trial.declared.twin) is None:
        return
    trial.run(twin.source, "twin")
    trial.derive(call("twin.fisher", coordinates=twin.coordinates), "other")
    for point, first in trial.information:
        truth = trial.truth("fisher", point)
        if np.isnan(truth).any() and first is not DECLINED:
            truth = np.where(np.isnan(first), np.inf, first)
        trial.compare("the twin's fisher", point, trial.value("other_at", point, twin), truth)


def spellings_close_alike(trial):
    """Whether there is a closed form does not depend on how the law is written."""
    if trial.declared.kind in ("respelling", "bijection") and "other" in trial.names:
        first, second = (trial.names[name].is_closed_form for name in ("info", "other"))
        if first != second:
            trial.note("spelling", f"only the {'model' if first else 'twin'} has a closed form")


def is_invertible(matrix):
    matrix = np.atleast_2d(matrix)
    if not np.isfinite(matrix).all() or matrix.diagonal().min() < 1e-9:
        return False
    root = np.sqrt(matrix.diagonal())
    return np.linalg.eigvalsh(matrix / np.outer(root, root))[0] > 1e-4


def bound_inverts_information(trial):
    """The bound, for all the parameters or for a target, follows from the information."""
    if trial.rng.random() > 0.6:
        return
    names = list(trial.declared.params)
    a, b = trial.rng.choice(names), trial.rng.choice(names)
    targets = [None, None, a, f"{a}*{b}", f"exp({a}) + {b}"]
    target = None if trial.declared.packed else trial.rng.choice(targets)
    usable = [
        (point, np.atleast_2d(matrix))
        for point, matrix in trial.information
        if is_invertible(matrix)
    ]
    try:
        trial.derive(
            call("model.crlb", target, coordinates=trial.declared.model.coordinates), "bound"
        )
    except NoAnswer as failure:
        if failure.refusal and usable:
            trial.refused("crlb", failure.refusal, [matrix for _, matrix in usable])
        return
    for point, matrix in usable:
        slope = gradient(target, scalars(point), names)[1:] if target else np.eye(len(names))
        truth = np.squeeze(slope @ np.linalg.solve(matrix, slope))
        trial.compare(f"crlb({target!r})", point, trial.value("bound_at", point), truth, 1e-5)


def another_answer_is_true(trial):
    """A moment, the entropy, the divergence or the score agrees with the oracle."""
    if not trial.declared.questions:
        return
    question, points = trial.rng.choice(trial.declared.questions), trial.points[:3]
    if question == "kl":
        other = trial.point()
        points = [p | {f"{n}_2": other[n] for n in trial.declared.params} for p in points]
    if question == "score":
        points = [p | {"x": 1 if trial.declared.oracle.is_discrete else 0.625} for p in points]
    try:
        formula = trial.derive(f"model.{question}()", "answer")
    except NoAnswer as failure:
        if failure.refusal:
            trial.refused(question, failure.refusal, [trial.truth(question, p) for p in points])
        return
    for point in points + beside_a_limit(trial, formula, points[0]):
        claim = trial.value("answer_at", point)
        trial.compare(question, point, claim, trial.truth(question, point), floor=1e-7)


def exported(formula, language):
    """The exported source as a function of keywords. C takes scalars only."""
    names = {}
    exec(formula.code("python", name="exported"), names)

    def in_python(**point):
        """A size is required where the formula does not use the vector that would imply it."""
        wanted = inspect.signature(names["exported"]).parameters.values()
        sizes = [p.name for p in wanted if p.default is p.empty and p.name == "K"]
        lengths = (len(x) for x in point.values() if np.ndim(x))
        return names["exported"](**dict(zip(sizes, lengths, strict=False)) | point)

    if language == "python":
        return in_python
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "exported.so"
        command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", library, "-lm"]
        subprocess.run(command, input=formula.code("c", name="exported").encode(), check=True)
        function = ctypes.CDLL(str(library)).exported
    function.restype = ctypes.c_double

    def in_c(**point):
        out = np.zeros(getattr(formula.expr, "shape", ()))
        order = inspect.signature(names["exported"]).parameters
        found = function(*(ctypes.c_double(point[name]) for name in order), out.ctypes)
        return out if out.ndim else found

    return in_c


def backends_agree(trial):
    """Every backend gives what mpmath gives. Those that are slow to start take turns."""
    declared, is_closed = trial.declared, trial.names["info"].is_closed_form
    if not trial.information or (not is_closed and trial.rng.random() > 0.3):
        return
    point, claim = trial.rng.choice(trial.information)
    trial.run("info.compile('mpmath')", "precise")
    if (truth := trial.value("precise", point)) is DECLINED:
        trial.compare("mpmath", point, truth, trial.truth("fisher", point))
        return
    truth = np.where(np.isnan(truth), np.inf, truth)
    trial.compare("numpy, against mpmath,", point, claim, truth, 1e-9, 1e-14)
    (backend,) = trial.rng.choices([None, "python", "c", "numba", "jax"], [72, 12, 8, 4, 4])
    if not backend or (backend == "c" and (declared.sizes or declared.packed)):
        return
    trial.names["exported"], is_source = exported, backend in ("python", "c")
    try:
        trial.run(
            f"exported(info, {backend!r})" if is_source else f"info.compile({backend!r})", "f"
        )
    except NoAnswer as failure:
        if isinstance(failure.refusal, errors.NotPortableError):
            return
        raise
    # Exported code may lose digits, and JAX may be set to single precision.
    tolerance = 1e-9 if backend == "numba" else 1e-6
    claim = trial.value("f", point)
    trial.compare(f"{backend}, against mpmath,", point, claim, truth, tolerance, 1e-14)


def hard_array(values, random):
    """Badly scaled entries, or nearly equal ones. A symmetric matrix stays symmetric."""
    values = np.array(values, float)
    scales = 10 ** random.uniform(-5, 5, len(values))
    if random.random() < 0.5:
        return values * (np.outer(scales, scales) if values.ndim == 2 else scales)
    return abs(values).max() * 10 ** random.uniform(0, 8) + values


def rounded_again(arguments, random):
    """The same arguments, each moved by 4 ulp."""

    def moved(value):
        steps = random.choice([-4, 4], np.shape(value))
        steps = np.tril(steps) + np.tril(steps, -1).T if np.ndim(value) == 2 else steps
        return value if isinstance(value, int) else value + steps * np.spacing(value)

    return {name: moved(value) for name, value in arguments.items()}


def arrays_keep_their_digits(trial):
    """numpy and exported Python are within 1e-12 of mpmath, or what rounding the arguments does."""
    declared, random = trial.declared, np.random.default_rng(trial.declared.seed)
    arguments = trial.arguments(trial.points[0])
    if not any(map(np.ndim, arguments.values())):
        return
    name = "bound" if "bound_at" in trial.names else "info"
    hard = {key: hard_array(x, random) if np.ndim(x) else x for key, x in arguments.items()}
    if declared.packed and random.random() < 0.4:
        trial.derive("model.kl()", name := "divergence")
        wanted = inspect.signature(trial.names["divergence_at"]).parameters
        close = 1 + 10 ** random.uniform(-9, -3)
        seconds = {f"{key.rstrip('_')}_2": x for key, x in hard.items()}
        hard |= {key: np.multiply(x, close) for key, x in seconds.items() if key in wanted}
    if not trial.names[name].is_closed_form:
        return

    def value(function, at):
        listed = ", ".join(f"{key}={np.asarray(x).tolist()}" for key, x in at.items())
        found = trial.run(f"{function}({listed})")
        return np.squeeze(np.array(found.tolist() if hasattr(found, "tolist") else found, float))

    trial.run(f"{name}.compile('mpmath')", "precise")
    if not np.isfinite(truth := value("precise", hard)).all():
        return
    claim, floor = value(f"{name}_at", hard), 0
    # At a stationary point only a few of the roundings show how far the value can move.
    for tried in range(24):
        floor = np.maximum(floor, abs(value("precise", rounded_again(hard, random)) - truth))
        if tried >= 2 and np.all(abs(claim - truth) <= floor + 1e-12 * abs(truth)):
            break
    if not floor.max() < abs(truth).max() / 2:
        return  # a rank is lost, up to rounding
    trial.compare(f"the digits of {name}", hard, claim, truth, 1e-12, floor + 1e-300)
    trial.names["exported"] = exported
    with suppress(NoAnswer):  # it may not be portable, and may give nan, but no wrong number
        trial.run(f"exported({name}, 'python')", "f")
        claim = value("f", hard)
        claim = np.where(np.isnan(claim), truth, claim)
        trial.compare(f"the digits of exported {name}", hard, claim, truth, 1e-12, floor + 1e-300)


def values_put_in_are_true(trial):
    """`subs` keeps the value of the information, and gives none outside its conditions."""
    if not trial.information or trial.rng.random() > 0.5:
        return
    point, _ = trial.rng.choice(trial.information)
    arguments, truth = trial.arguments(point), trial.truth("fisher", point)
    wanted = inspect.signature(trial.names["info_at"]).parameters
    if not (names := [name for name in arguments if name in wanted]):
        return
    values = {name: arguments[name] for name in trial.rng.sample(names, (len(names) + 1) // 2)}
    try:
        trial.derive(f"info.subs({values})", "there")
    except NoAnswer as failure:
        if failure.refusal and np.isfinite(truth).all():
            is_claim = isinstance(failure.refusal, errors.DeclarationError)
            trial.note("false refusal" if is_claim else "refusal", f"subs: {failure.refusal!r}")
        return
    wanted = inspect.signature(trial.names["there_at"]).parameters
    spelling, gone = trial.declared.model, (x.rstrip("_") for x in arguments if x not in wanted)
    rest = replace(spelling, without=(*spelling.without, *gone))
    trial.compare(f"subs({values})", point, trial.value("there_at", point, rest), truth)


def result_prints(trial):
    source = trial.rng.choice(["repr(info)", "info.latex()", "str(info.steps)"])
    if not trial.run(source).strip():
        trial.note("wrong", f"{source} is empty")


PROPERTIES = [
    information_is_true,
    spellings_agree,
    spellings_close_alike,
    bound_inverts_information,
    another_answer_is_true,
    backends_agree,
    result_prints,
    arrays_keep_their_digits,
    values_put_in_are_true,
]


def examine(declared, seconds=None, show=None):
    """Test one declaration. A call may take `seconds` of CPU, and `show` is handed each line."""
    trial = Trial(declared, seconds, show)
    outcome = trial.outcome
    try:
        trial.run(declared.model.source, "model")
        trial.derive(call("model.fisher", coordinates=declared.model.coordinates), "info")
    except NoAnswer as failure:
        if failure.refusal and declared.oracle is None:
            outcome.status = "rightly refused"
        elif failure.refusal:
            truths = [trial.truth("fisher", point) for point in trial.points]
            outcome.status = trial.refused("fisher", failure.refusal, truths)
        return outcome
    outcome.status = "answered"
    if declared.oracle is None:
        trial.note("wrong", "an invalid declaration was given an information")
        return outcome
    trial.test(PROPERTIES)
    return outcome
