"""LaTeX to a syntax tree. The grammar finds the nesting, and leaves the meaning of names open.

SymPy's own grammar refuses a^2 b, and cannot tell a call from a product, as it knows no names.
"""

from __future__ import annotations

import re
from functools import cache

from lark import Lark, Tree, UnexpectedInput

from symfisher.declare.limits import Refusal

_BRACED = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"
_STYLES = "mathrm|mathit|mathbf|mathsf|boldsymbol|text|operatorname|hat|tilde|bar"
_GRAMMAR = rf"""
start: sum
items: sum? (SEPARATOR sum?)*
sum: SIGN* kron (SIGN+ kron)*
kron: term ("\\otimes" term)*
term: factor (OPERATION? factor)*
factor: atom (SUBSCRIPT | power | MARK)*
power: "^" atom
?atom: NUMBER -> number
    | NAME -> name
    | "(" items ")" -> brackets
    | "{{" sum "}}" -> braces
    | "⟦" sum "⟧" -> size
    | "\\frac" atom atom -> fraction
    | "\\binom" atom atom -> binomial
    | "\\root" atom atom -> root
    | "\\int" SUBSCRIPT power sum DIFFERENTIAL -> integral
    | "⌈" row ("\\\\" row)* "⌉" -> matrix
    | "⌊" case ("\\\\" case)* "⌋" -> cases
row: sum ("&" sum)*
case: sum "&" (test (LOGIC test)*)?
test: sum (RELATION sum)+

SEPARATOR: "," | ";"
SIGN: "+" | "-"
OPERATION: "*" | "/"
MARK: "'" | "!" | "ᵀ" | "ᴴ"
LOGIC: "∧" | "∨"
RELATION: "≤" | "≥" | "≠" | "<" | ">" | "="
NUMBER: /[0-9]+(\.[0-9]+)?|\.[0-9]+/
SUBSCRIPT: /_\s*({_BRACED}|\\[a-zA-Z]+(\{{\w+\}})?|\w)/
DIFFERENTIAL: /ⅆ\s*(\\[a-zA-Z]+|\w)/
NAME: /\\({_STYLES})\s*({_BRACED}|\\[a-zA-Z]+| \w)/
    | /\\[a-zA-Z]+/
    | /[a-zA-Zα-ωΑ-Ω]/
%ignore /\s+/
"""
# Spellings with one meaning, each brought to the one that the grammar knows.
_SPELLINGS = (
    (r"\\(?:left|[bB]igg?l)\s*\||\\lvert", "⟦"),
    (r"\\(?:right|[bB]igg?r)\s*\||\\rvert", "⟧"),
    (r"\\(?:left|right|[bB]igg?[lr]?)(?![a-zA-Z])\.?", " "),
    (r"\|([^|]*)\|", r"⟦\1⟧"),
    (r"(?<![\w^}])\{(\\?[a-zA-Z]+)\}(?=_)", r"\1"),
    (r"\\sqrt\s*\[([^\]]*)\]", r"\\root{\1}"),
    (r"\\sqrt", r"\\root{2}"),
    (r"\\\\\s*\[[\d.]+\s*[a-z]{2}\]", r"\\\\"),
    (r"\\begin\{(?:[pb]|small)?matrix\}|\\begin\{array\}\{[^{}]*\}", "⌈"),
    (r"(?:\\\\\s*)?\\end\{(?:[pb]?matrix|smallmatrix|array)\}", "⌉"),
    (r"\\begin\{cases\}", "⌊"),
    (r"(?:\\\\\s*)?\\end\{cases\}", "⌋"),
    (r"\\text\{\s*(?:for|if|otherwise|else)\s*\}", " "),
    (r"[,.;]\s*(?=&|\\\\|⌋)", " "),
    (r"\{([^{}]*)\\choose([^{}]*)\}", r"\\binom{\1}{\2}"),
    (r"\\text\{\s*and\s*\}|\\wedge", "∧"),
    (r"\\text\{\s*or\s*\}|\\vee", "∨"),
    (r"\\leq?(?![a-z])", "≤"),
    (r"\\geq?(?![a-z])", "≥"),
    (r"\\neq?(?![a-z])", "≠"),
    (r"\[|(?<!\\)\\\{", "("),
    (r"\]|(?<!\\)\\\}", ")"),
    (r"\\(?:cdot|times)(?![a-z])", "*"),
    (r"\\[dt](frac|binom)", r"\\\1"),
    (r"\\frac\s*(\d)\s*(\d)", r"\\frac{\1}{\2}"),
    (r"\^\s*\{?\s*\\prime\s*\\prime\s*\}", "''"),
    (r"\^\s*(?:\\prime|\{\s*\\prime\s*\})", "'"),
    (r"\\math(?:sf|rm)\{T\}|\\intercal", r"\\top"),
    (r"\^\s*\{\s*-\s*\\top\s*\}", "^{-1}ᵀ"),
    (r"\^\s*(?:\\top|\{\s*\\top\s*\})", "ᵀ"),
    (r"\\math(?:sf|rm)\{H\}", r"\\dagger"),
    (r"\^\s*(?:\\dagger|\{\s*\\dagger\s*\})", "ᴴ"),
    (r"(?:\{\})?\s*_\{?\d\}?\s*F_(?:\{\d\}|\d)", r"\\hyper"),
    (r"\\(?:displaystyle|textstyle|limits|allowbreak|q?quad)|(?<!\\)\\[,;:! ]|~", " "),
)


def parse_latex(tex: str) -> Tree:
    for pattern, plain in _SPELLINGS:
        tex = re.sub(pattern, plain, tex)
    try:
        return _parser().parse(tex)
    except UnexpectedInput as error:
        at_end = getattr(getattr(error, "token", None), "type", "") == "$END"
        rest = " ".join(tex[error.pos_in_stream or 0 :].split())[:30]
        if (
            re.match(r"[,;_]?[^&]*[<>≤≥]|.*\\in\b", tex[error.pos_in_stream or 0 :])
            and "⌊" not in tex
        ):
            raise Refusal(
                f'a formula takes no limits, as at "{rest}". Put them in over= or params=.'
            ) from None
        where = "its end, which comes too early" if at_end else f'"{rest}"'
        raise Refusal(
            f"the LaTeX cannot be read at {where}. Check its brackets, "
            'or write the formula as plain text, as in "n/(p*(1 - p))".'
        ) from None


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")
