#!/usr/bin/env python3
"""Prints `coefficients.h`: the constants and the polynomials of the maths library. It needs mpmath.

Each polynomial is a weighted least-squares fit at Chebyshev nodes, which is close to the minimax fit.
Coefficients are rounded one at a time, lowest first, and the rest are fitted again to absorb each rounding.
"""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from mpmath import mp

mp.dps = 120

Number = Any
"""One of mpmath's numbers."""

T = TypeVar("T")

NODES = 160
"""An even number, so that no node is 0, where several of the functions have a removable singularity."""


@dataclass(frozen=True)
class Precision:
    name: str
    bits: int
    suffix: str

    def rounded(self, number: Number, mode: str = "n") -> Number:
        return mp.fadd(number, 0, prec=self.bits, rounding=mode)

    def literal(self, number: Number) -> str:
        fraction, exponent = float(number).hex().split("p")
        return f"{fraction.rstrip('0').rstrip('.')}p{int(exponent)}{self.suffix}"


FLOAT, DOUBLE = Precision("float", 24, "f"), Precision("double", 53, "")


@dataclass(frozen=True)
class Polynomial:
    name: str
    meaning: str
    interval: tuple[Number, Number]
    function: Callable[[Number], Number]
    weight: Callable[[Number], Number]
    """What turns an error of the polynomial into the relative error of the result that uses it."""
    terms: int


def in_squares(function: Callable[[Number], Number]) -> Callable[[Number], Number]:
    return lambda z: function(mp.sqrt(z))


def polynomials(precision: Precision) -> list[Polynomial]:
    def either(single: T, double: T) -> T:
        return single if precision is FLOAT else double

    # Rounding can make a reduction take the farther of two multiples, so these two have a margin.
    half_ln2, angle_squared = mp.ln2 / 2 * 1.001, (mp.pi / 4 * either(1.06, 1.003)) ** 2
    log_squared = ((mp.sqrt(2) - 1) / (mp.sqrt(2) + 1)) ** 2
    erfc_end = either(10.2, 27.3)

    def scaled_erfc(t: Number) -> Number:
        a = 3 * (1 + t) / (1 - t)
        return (a + 3) * mp.exp(a * a) * mp.erfc(a)

    def stirling(a: Number) -> Number:
        return a * (mp.loggamma(a) - (a - 0.5) * mp.ln(a) + a - mp.ln(2 * mp.pi) / 2)

    return [
        Polynomial(
            "exp_tail",
            "(e^x - 1 - x) / x^2",
            (-half_ln2, half_ln2),
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: r**2 / abs(mp.expm1(r)),
            either(5, 10),
        ),
        Polynomial(
            "log_tail",
            "(2 atanh s - 2 s) / s^3, where x is s^2",
            (0, log_squared),
            in_squares(lambda s: 2 * (mp.atanh(s) - s) / s**3),
            lambda z: z / 2,
            either(3, 7),
        ),
        Polynomial(
            "precise_log_tail",
            "(2 atanh s - 2 s - 2 s^3 / 3) / s^5, where x is s^2",
            (0, log_squared),
            in_squares(lambda s: 2 * (mp.atanh(s) - s - s**3 / 3) / s**5),
            lambda z: z**2 / 2,
            either(3, 7),
        ),
        Polynomial(
            "sin_tail",
            "(sin r - r) / r^3, where x is r^2",
            (0, angle_squared),
            in_squares(lambda r: (mp.sin(r) - r) / r**3),
            in_squares(lambda r: r**3 / mp.sin(r)),
            either(3, 6),
        ),
        Polynomial(
            "cos_tail",
            "(cos r - 1) / r^2, where x is r^2",
            (0, angle_squared),
            in_squares(lambda r: (mp.cos(r) - 1) / r**2),
            in_squares(lambda r: r**2 / mp.cos(r)),
            either(4, 7),
        ),
        Polynomial(
            "sinpi_slope",
            "sin(pi r) / r, where x is r^2",
            (0, 0.25),
            in_squares(lambda r: mp.sinpi(r) / r),
            in_squares(lambda r: r / mp.sinpi(r)),
            either(5, 9),
        ),
        Polynomial(
            "asin_tail",
            "(asin s - s) / s^3, where x is s^2",
            (0, 0.25),
            in_squares(lambda s: (mp.asin(s) - s) / s**3),
            in_squares(lambda s: s**3 / mp.asin(s)),
            either(5, 12),
        ),
        Polynomial(
            "atan_tail",
            "(atan s - s) / s^3, where x is s^2",
            (0, 1),
            in_squares(lambda s: (mp.atan(s) - s) / s**3),
            in_squares(lambda s: s**3 / mp.atan(s)),
            either(8, 19),
        ),
        Polynomial(
            "short_atan_tail",
            "(atan s - s) / s^3, where x is s^2",
            (0, mp.tan(mp.pi / 8) ** 2),
            in_squares(lambda s: (mp.atan(s) - s) / s**3),
            in_squares(lambda s: s**3 / mp.atan(s)),
            either(4, 10),
        ),
        Polynomial(
            "sinh_tail",
            "(sinh s - s) / s^3, where x is s^2",
            (0, 1),
            in_squares(lambda s: (mp.sinh(s) - s) / s**3),
            in_squares(lambda s: s**3 / mp.sinh(s)),
            either(3, 6),
        ),
        Polynomial(
            "tanh_tail",
            "(tanh s - s) / s^3, where x is s^2",
            (0, 0.36),
            in_squares(lambda s: (mp.tanh(s) - s) / s**3),
            in_squares(lambda s: s**3 / mp.tanh(s)),
            either(4, 10),
        ),
        Polynomial(
            "erf_rate",
            "-ln(erfc x) / x",
            (0, either(4, 6)),
            lambda a: -mp.ln(mp.erfc(a)) / a,
            lambda a: a * mp.erfc(a) / mp.erf(a),
            either(8, 21),
        ),
        Polynomial(
            "scaled_erfc",
            "(a + 3) e^(a^2) erfc a, where x is (a - 3) / (a + 3)",
            (-1, (erfc_end - 3) / (erfc_end + 3)),
            scaled_erfc,
            lambda t: 1 / scaled_erfc(t),
            either(9, 22),
        ),
        Polynomial(
            "gamma_tail",
            "(1 / gamma(1 + x) - 1) / x",
            (-0.5, 0.5),
            lambda r: (mp.rgamma(1 + r) - 1) / r,
            lambda r: abs(r) * mp.gamma(1 + r),
            either(7, 14),
        ),
        Polynomial(
            "lgamma_slope",
            "ln gamma(2 + x) / x",
            (-0.5, 0.5),
            lambda r: mp.loggamma(2 + r) / r,
            lambda r: r / mp.loggamma(2 + r),
            either(8, 17),
        ),
        Polynomial(
            "stirling_tail",
            "a times what Stirling's formula lacks of ln gamma a, where x is 1 / a^2",
            (0, 1 / mp.mpf(3.5) ** 2),
            lambda z: stirling(1 / mp.sqrt(z)),
            mp.sqrt,
            either(3, 9),
        ),
    ]


APPROXIMATIONS = [
    Polynomial(
        "sin_of_turns",
        "sin(2 pi t) / t, where x is t^2",
        (0, 0.25),
        in_squares(lambda t: mp.sinpi(2 * t) / t),
        in_squares(lambda t: t + 0.05),
        6,
    ),
    Polynomial(
        "cos_tail_of_turns",
        "(cos(2 pi t) - 1) / t^2, where x is t^2",
        (0, 0.25),
        in_squares(lambda t: (mp.cospi(2 * t) - 1) / t**2),
        lambda z: z,
        6,
    ),
    Polynomial(
        "rough_sin_tail",
        "(sin r - r) / r^3, where x is r^2",
        (0, (mp.pi / 2 * 1.005) ** 2),
        in_squares(lambda r: (mp.sin(r) - r) / r**3),
        in_squares(lambda r: r**3 / mp.sin(r)),
        2,
    ),
    Polynomial("exp2_slope", "(2^x - 1) / x", (0, 1), lambda f: (2**f - 1) / f, lambda f: f / 2**f, 5),
    Polynomial(
        "log2_slope",
        "log2(1 + x) / x",
        (mp.sqrt(0.5) - 1, mp.sqrt(2) - 1),
        lambda f: mp.log(1 + f, 2) / f,
        lambda f: f / mp.log(1 + f, 2),
        8,
    ),
]


def fit(polynomial: Polynomial, precision: Precision) -> tuple[list[Number], Number]:
    """The coefficients, lowest first, and their largest weighted error at the nodes."""
    low, high = map(mp.mpf, polynomial.interval)
    nodes = [low + (high - low) * (1 - mp.cospi((k + mp.mpf(0.5)) / NODES)) / 2 for k in range(NODES)]
    weights = [polynomial.weight(x) for x in nodes]
    errors = [weight * polynomial.function(x) for x, weight in zip(nodes, weights, strict=True)]
    columns = [[w * x**k for x, w in zip(nodes, weights, strict=True)] for k in range(polynomial.terms)]
    products = mp.matrix([[mp.fdot(left, right) for right in columns] for left in columns])
    coefficients = []
    for first, column in enumerate(columns):
        wanted = [mp.fdot(free, errors) for free in columns[first:]]
        coefficients.append(precision.rounded(mp.lu_solve(products[first:, first:], wanted)[0]))
        errors = [error - coefficients[-1] * term for error, term in zip(errors, column, strict=True)]
    return coefficients, max(map(abs, errors))


def wrapped(code: str) -> str:
    return textwrap.fill(code, 110, initial_indent=" " * 4, subsequent_indent=" " * 8, break_on_hyphens=False)


def definition(polynomial: Polynomial, precision: Precision) -> str:
    coefficients, error = fit(polynomial, precision)
    low, high = (f"{float(end):.4g}" for end in polynomial.interval)
    return (
        f"// {polynomial.meaning}.\n"
        f"// From {low} to {high}, it adds an error of 2^{float(mp.log(error, 2)):.1f}.\n"
        f"HELPER {precision.name} {polynomial.name}({precision.name} x) {{\n"
        + wrapped(f"return POLYNOMIAL(x, {', '.join(map(precision.literal, coefficients))});")
        + "\n}"
    )


def in_parts(name: str, meaning: str, number: Number, count: int, mode: str = "n", spare: int = 0) -> str:
    """A constant as a vector of ever smaller parts, in the precision of `REAL`.

    The first part of a double ends with `spare` zero bits, and that of a float with 3 fewer.
    """
    vectors = []
    for precision, zeros in (FLOAT, max(spare - 3, 0)), (DOUBLE, spare):
        parts = [mp.fadd(number, 0, prec=precision.bits - zeros, rounding=mode)]
        for _ in range(count - 1):
            parts.append(precision.rounded(number - sum(parts), mode))
        vectors.append(f"({precision.name}{count})({', '.join(map(precision.literal, parts))})")
    return f"// {meaning}.\n#define {name} BY_PRECISION( \\\n    {vectors[0]}, \\\n    {vectors[1]})"


def bits_of_two_over_pi(precision: Precision, kind: str, width: int, count: int) -> str:
    with mp.workprec(width * (count + 1)):
        words = [int(mp.ldexp(2 / mp.pi, width * k)) % 2**width for k in range(count)]
    return (
        "// The bits of 2/pi. The first word is the one before the binary point.\n"
        f"static constant {kind} two_over_pi_{precision.name}[] = {{\n"
        + wrapped(", ".join(map(hex, words)))
        + "\n};"
    )


def main() -> None:
    sections = [
        "// Generated by `coefficients.py`.\n// clang-format off",
        in_parts("LN2", "ln 2", mp.ln2, 2),
        in_parts(
            "SHORT_LN2", "ln 2, with a first part that any exponent multiplies exactly", mp.ln2, 2, spare=11
        ),
        in_parts("TWO_THIRDS", "2/3", mp.mpf(2) / 3, 2),
        in_parts("LG2", "log10 2, in parts that are all positive", mp.log10(2), 2, "d"),
        in_parts("LOG2_E", "log2 e, in parts that are all positive", 1 / mp.ln2, 2, "d"),
        in_parts("LOG2_10", "log2 10, in parts that are all positive", mp.log(10, 2), 2, "d"),
        in_parts("HALF_PI", "pi/2, in parts that are all positive", mp.pi / 2, 3, "d"),
        in_parts("PI", "pi", +mp.pi, 2),
        bits_of_two_over_pi(FLOAT, "uint", 32, 8),
        bits_of_two_over_pi(DOUBLE, "ulong", 64, 20),
    ]
    for single, double in zip(polynomials(FLOAT), polynomials(DOUBLE), strict=True):
        sections += [definition(single, FLOAT), definition(double, DOUBLE)]
    sections += [definition(polynomial, FLOAT) for polynomial in APPROXIMATIONS]
    print(*sections, "// clang-format on", sep="\n\n")


if __name__ == "__main__":
    main()
