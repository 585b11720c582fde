"""Exported C, R, Octave and Julia, each beside the same formula from SymPy's printer."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import sympy as sp

from symfisher.evaluate.portable.lowering import without_aliases
from symfisher.evaluate.standalone import inputs_of

# Each prints the sum of our entries, then the least seconds of a call of ours and of the peer.
_C = """#include <stdio.h>
#include <time.h>
#include <math.h>
{source}
static double X[{columns}][{size}], out[{size}][{width}];
static void peer({typed}, double *out) {{ {body} }}
int main(void) {{
    double sum = 0, least[2] = {{1e9, 1e9}};
    if (!fread(X, sizeof X, 1, fopen("points", "rb"))) return 1;
    for (int round = 0; round < 12; round++) {{
        clock_t start = clock();
        for (int repeat = 0; repeat < {repeats}; repeat++) {{
            if (round % 2) for (int i = 0; i < {size}; i++) peer({values}, out[i]);
            else for (int i = 0; i < {size}; i++) {call};
            __asm__ volatile("" : : "r"(out), "r"(X) : "memory");
        }}
        least[round % 2] = fmin(least[round % 2], (clock() - start) / 1e6 / {repeats});
        for (int i = 0; i < {size} * {width} && !round; i++) sum += out[i / {width}][i % {width}];
    }}
    printf("%.17g %g %g", sum, least[0], least[1]);
}}
"""
_R = """{source}
peer <- function({names}) {{ {body} }}
X <- asplit(matrix(readBin("points", "double", {size} * {columns}), {size}), 2)
X <- lapply(X, as.vector)
least <- function(f) min(replicate(4, {{
  start <- proc.time()[[1]]; calls <- 0
  while ((spent <- proc.time()[[1]] - start) < 0.05) {{ f({values}); calls <- calls + 1 }}
  spent / calls
}}))
cat(sprintf("%.17g", sum(ours({values}))), least(ours), least(peer))
"""
_OCTAVE = """1;
function out = peer({names}) {body} end
function t = least(f, X)
  t = Inf;
  for round = 1:4
    start = cputime; calls = 0;
    while cputime - start < 0.03, y = f({values}); calls++; end
    t = min(t, (cputime - start) / calls);
  end
end
X = num2cell(fread(fopen("points"), [{size}, {columns}], "double"), 1);
printf("%.17g %g %g", sum(ours({values})(:)), least(@ours, X), least(@peer, X));
"""
_JULIA = """{source}
function peer({names}) {body} end
const X = collect.(eachcol(reshape(reinterpret(Float64, read("points")), {size}, :)))
least(f) = minimum(@elapsed(for _ in 1:{repeats} f.({values}) end) for _ in 1:6) / {repeats}
print(sum(sum, ours.({values})), " ", least(ours), " ", least(peer))
"""


class Language(NamedTuple):
    """`value` is column {0}, or {1} from 1. `result` takes the entries, and `entry` one of them."""

    command: list
    program: str
    printer: object
    value: str
    assignment: str
    entry: str
    result: str


def _in_r(expr):
    names = {"polygamma": "psigamma_", "loggamma": "lgamma"}
    return (
        sp.rcode(expr, user_functions=names)
        .replace("psigamma_(0,", "digamma(")
        .replace("psigamma_(1,", "trigamma(")
    )


LANGUAGES = {
    "c": Language(
        ["sh", "-c", "gcc -O2 -x c main -o run -lm && ./run"], _C, sp.ccode,
        "X[{0}][i]", "double {} = {};", "out[{}] = {};", "{}",
    ),
    "r": Language(
        ["Rscript", "main"], _R, _in_r,
        "X[[{1}]]", "{} <- {};", "{1},", "rbind({} NULL)",
    ),
    "octave": Language(
        ["octave", "-q", "main"], _OCTAVE, sp.octave_code,
        "X{{{1}}}", "{} = {};", "({1}) + zero,", "zero = zeros(size(x0)); out = [{}];",
    ),
    "julia": Language(
        ["julia", "main"], _JULIA, sp.julia_code,
        "X[{1}]", "{} = {};", "{1},", "[{}]",
    ),
}  # fmt: skip


def times_in(name, formula, source, at, size):
    """The sum of our entries, our seconds and the peer's. None if this cannot be run."""
    language, result = LANGUAGES[name], formula._result
    symbols = [x.symbol for x in inputs_of(result)]
    is_of_scalars = all(s.is_Symbol for s in symbols) and formula.is_closed_form
    if not (is_of_scalars and shutil.which("gcc" if name == "c" else language.command[0])):
        return None
    cells = list(result.expr) if result.expr.is_Matrix else [result.expr]
    names = sp.symbols(f"x:{len(symbols)}")
    try:
        renamed = sp.Tuple(*without_aliases(cells, result.where)).xreplace(
            dict(zip(symbols, names, strict=True))
        )
        steps, entries = sp.cse(
            [
                x.evalf(17)
                if x.is_number
                else x.xreplace({c: c.evalf(17) for c in x.atoms(sp.NumberSymbol)})
                for x in renamed
            ],
            sp.numbered_symbols("t"),
        )
        body = "".join(language.assignment.format(s, language.printer(x)) for s, x in steps)
        printed = [language.entry.format(j, language.printer(x)) for j, x in enumerate(entries)]
    except (NotImplementedError, ValueError):
        return None
    is_scalar = len(cells) == 1
    body += (
        printed[0][:-1]
        if is_scalar and name == "julia"
        else language.result.format("".join(printed))
    )
    values = ", ".join(language.value.format(i, i + 1) for i in range(len(names)))
    program = language.program.format(
        source=source, body=body, values=values, size=size, width=len(cells), columns=len(names),
        names=", ".join(map(str, names)), typed=", ".join(f"double {x}" for x in names),
        call=f"out[i][0] = ours({values})" if is_scalar else f"ours({values}, out[i])",
        repeats=max(1, 10**5 // size),
    )  # fmt: skip
    with tempfile.TemporaryDirectory() as folder:
        # A symbol that the formula does not use gets a value that every case here allows.
        columns = [np.broadcast_to(at.get(s.name, 99.0), size) for s in symbols]
        np.array(columns).tofile(Path(folder, "points"))
        Path(folder, "main").write_text(program)
        Path(folder, "ours.m").write_text(source)
        done = subprocess.run(language.command, cwd=folder, capture_output=True, text=True)
    return None if done.returncode else tuple(map(float, done.stdout.split()))
