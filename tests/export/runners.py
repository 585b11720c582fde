"""Runs exported source in its own language, and reads the numbers back."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

LANGUAGES = ("python", "c", "r", "octave", "julia")
_STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-O1"]


class Whole:
    """An argument that is the same at every point: a sequence, a vector or a matrix."""

    def __init__(self, values):
        self.values = np.asarray(values, float)


def run(language, folder, calls):
    """Each call is (source, name, arguments in the order declared), and gives a flat array.

    Points come first in that array. Matrices are by rows, except from R and Octave.
    """
    if language == "python":
        return [_in_python(*call) for call in calls]
    runners = {"c": _in_c, "r": _in_r, "octave": _in_octave, "julia": _in_julia}
    printed = runners[language](folder, calls)
    lines = printed.replace("NA", "nan").splitlines()
    return [np.array(line.split(), float) for line in lines]


def like(language, flat, expected):
    """The flat numbers in the layout of `expected`, whose first axis is the points."""
    if language in ("r", "octave") and expected.ndim == 3:
        return flat.reshape(expected.transpose(0, 2, 1).shape).transpose(0, 2, 1)
    return flat.reshape(expected.shape)


def output(folder, *command):
    if not (shutil.which(program := command[0]) or program.startswith("./")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert "warning" not in done.stderr.lower(), done.stderr
    return done.stdout


def _in_python(source, name, arguments):
    exec(source, namespace := {})
    return np.ravel(namespace[name](**{k: getattr(v, "values", v) for k, v in arguments.items()}))


def _listed(values, missing="NaN"):
    numbers = np.ravel(values, "F").astype(float).tolist()
    return ", ".join(map(repr, numbers)).replace("nan", missing)


def _in_c(folder, calls):
    lines = []
    for source, name, arguments in calls:
        scalars = [v for v in arguments.values() if not isinstance(v, Whole)]
        count = max(map(np.size, scalars), default=1)
        size = source.partition("double out[")[2].partition("]")[0]
        for i in range(count):
            values = ", ".join(
                f"(const double[]){{{_listed(v.values, 'NAN')}}}"
                if isinstance(v, Whole)
                else _listed(np.broadcast_to(v, count)[i], "NAN")
                for v in arguments.values()
            )
            call = f"{name}({values}, out);" if size else f"out[0] = {name}({values});"
            lines.append(f'{call} for (k = 0; k < {size or 1}; k++) printf("%.17g ", out[k]);')
        lines.append('printf("\\n");')
    main = "\n".join(["int main(void) { double out[99]; int k;", *lines, "return 0; }\n"])
    sources = "".join(source for source, _, _ in calls)
    (folder / "main.c").write_text(f"#include <stdio.h>\n{sources}{main}", encoding="utf-8")
    output(folder, "gcc", *_STRICT, "main.c", "-lm", "-o", "main")
    return output(folder, "./main")


def _in_r(folder, calls):
    def value(v):
        if isinstance(v, Whole) and v.values.ndim == 2:
            return f"matrix(c({_listed(v.values)}), {len(v.values)})"
        digits = (float(x).hex() for x in np.ravel(getattr(v, "values", v)))
        return f"c({', '.join(digits).replace('nan', 'NaN')})"

    lines = ["options(warn = 2)"]
    for source, name, arguments in calls:
        call = f"{name}({', '.join(map(value, arguments.values()))})"
        lines += [source, f'cat(sprintf("%.17g", {call}), "\\n")']
    (folder / "main.R").write_text("\n".join(lines), encoding="utf-8")
    return output(folder, "Rscript", "--vanilla", "main.R")


def julia(folder, script, *options):
    """With a stand-in for SpecialFunctions. Compiling would take far longer than the calls do."""
    start = f'pushfirst!(LOAD_PATH, raw"{Path(__file__).parent / "stand_in"}")'
    (folder / "main.jl").write_text(f"{start}\n{script}", encoding="utf-8")
    options = ("--startup-file=no", "--compiled-modules=no", *(options or ["--compile=min", "-O0"]))
    return output(folder, "julia", *options, "main.jl")


def _in_julia(folder, calls):
    def value(v):
        listed = f"[{_listed(getattr(v, 'values', v))}]".replace("inf", "Inf")
        return f"Ref({listed})" if isinstance(v, Whole) else listed

    lines = ['show_all(results) = println(join((x for r in results for x in transpose(r)), " "))']
    for count, (source, name, arguments) in enumerate(calls):
        lines += [f"module File{count}", source, "end"]
        points = f"tuple.({', '.join(map(value, arguments.values()))})"
        lines.append(f"show_all(Any[File{count}.{name}(point...) for point in {points}])")
    return julia(folder, "\n".join(lines))


def _in_octave(folder, calls):
    def value(v):
        if isinstance(v, Whole) and v.values.ndim == 2:
            return f"reshape([{_listed(v.values)}], {len(v.values)}, [])"
        return f"[{_listed(getattr(v, 'values', v))}]"

    lines = []
    for source, name, arguments in calls:
        (folder / f"{name}.m").write_text(source, encoding="utf-8")
        call = f"{name}({', '.join(map(value, arguments.values()))})"
        lines.append(f"fprintf('%.17g ', {call}); fprintf('\\n');")
    (folder / "main.m").write_text("\n".join(lines), encoding="utf-8")
    return output(folder, "octave", "--no-gui", "--norc", "--quiet", "--no-history", "main.m")
