"""Arguments at which elementary functions tend to go wrong, in a floating type's whole range."""

import functools
import itertools

import numpy as np

from elementwise import joined

PI_BITS = 1400


def any_bits(rng, dtype, count):
    return np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype)


def with_any_sign(rng, values):
    return np.where(rng.random(len(values)) < 0.5, -values, values)


def spread(rng, low, high, count):
    """Positive numbers whose exponents are uniform from `low` to `high`."""
    return np.ldexp(rng.uniform(1, 2, count), rng.integers(low, high, count))


def nudged(rng, values, reach):
    """Moves each by up to 2^reach last places, and most by few."""
    steps = with_any_sign(rng, np.exp2(rng.uniform(-1, reach, len(values))))
    integers = f"i{values.itemsize}"
    return np.abs(np.abs(values).view(integers) + steps.astype(integers)).view(values.dtype)


def special_values(dtype):
    info = np.finfo(dtype)
    sizes = [
        0,
        info.smallest_subnormal,
        info.tiny,
        0.5,
        1,
        1.5,
        2,
        3,
        3.5,
        info.max,
        np.inf,
        np.nan,
    ]
    sizes += [info.tiny - info.smallest_subnormal, 1 / info.eps + 1, 2 / info.eps]
    return np.concatenate([np.array(sizes, dtype), -np.array(sizes, dtype)])


def landmarks(dtype):
    """Where results leave the range, and where implementations change their method."""
    info = np.finfo(dtype)
    ends = np.float64([info.max, info.tiny, info.smallest_subnormal, info.eps])
    logs = [np.log(ends), np.log(ends) / 2, np.log(ends) + np.log(2), np.log(ends) - np.log(2)]
    tails = np.sqrt(-np.log(ends[1:3]) - 3)  # Near these, erfc leaves the normal numbers and ends.
    plain = [0, 0.5, 0.55, 1, 1, 1, 2, 4, 6, np.pi / 4, np.log(2) / 2, 0.5**0.5, 2**0.5, 2**0.5 - 1]
    return np.concatenate(
        [ends, 1 / ends[3:], ends**0.5, np.log2(ends), tails, *logs, plain]
    ).astype(dtype)


def scaled_arccot(n):
    terms = range(1, PI_BITS, 2)
    return sum((-1) ** (k // 2) * ((1 << PI_BITS) // (k * n**k)) for k in terms)


@functools.cache
def nearest_to_quarter_turns(dtype):
    """For each exponent, the numbers closest to a multiple of pi/2, by continued fractions."""
    info, found = np.finfo(dtype), []
    half_pi = 8 * scaled_arccot(5) - 2 * scaled_arccot(239)
    for exponent in range(-info.nmant, info.maxexp - info.nmant):
        a, b = half_pi, (1 << PI_BITS + exponent) % half_pi
        denominators = [0, 1]
        while (following := a // b * denominators[-1] + denominators[-2]) < 2 << info.nmant:
            denominators.append(following)
            a, b = b, a % b
        found += [np.ldexp(float(n), exponent) for n in denominators[-2:]]
    return np.array(found, dtype)


def singles(rng, dtype, count):
    """About ten times `count` of them."""
    info = np.finfo(dtype)
    reaches = rng.choice([2, 4, 12, info.maxexp + info.nmant + 2], count)
    quarter_turns = np.round(spread(rng, 0, info.nmant, count)) * np.longdouble(np.pi) / 2
    halves = np.round(spread(rng, 0, info.nmant + 3, count)) / 2
    sizes = [
        any_bits(rng, dtype, count),
        spread(rng, -info.nmant - 4, info.nmant + 4, count),
        spread(rng, info.minexp - info.nmant, info.minexp + 4, count // 4),
        rng.random(2 * count),
        rng.random(count) * reaches,
        rng.random(count) * rng.permutation(reaches),
        nudged(rng, rng.choice(landmarks(dtype), 2 * count), info.nmant - 2),
        nudged(rng, quarter_turns.astype(dtype), 8),
        nudged(rng, halves[::2].astype(dtype), 1),
        nearest_to_quarter_turns(dtype),
    ]
    signed = with_any_sign(rng, np.concatenate(sizes, dtype=dtype))
    return np.concatenate([special_values(dtype), signed])


def pairs(rng, dtype, count):
    """Two rows, of about twelve times `count`."""
    info = np.finfo(dtype)
    some = singles(rng, dtype, count // 4)
    x, y = np.abs(any_bits(rng, dtype, count)), rng.choice(some, count)
    bases = np.concatenate([x, rng.uniform(0.5, 2, count).astype(dtype), np.abs(y)])
    exponents = rng.uniform(info.minexp - info.nmant - 2, info.maxexp + 2, len(bases))
    wholes = np.round(spread(rng, 0, info.nmant + 2, count))
    few_bits = np.round(spread(rng, 0, info.nmant // 2 + 2, count))
    scale = np.exp2(rng.integers(info.minexp // 2 - info.nmant - 6, info.minexp // 2, count))
    near_powers = np.exp2(rng.integers(-1, 2, count // 2)).astype(dtype)
    groups = [
        tuple(nudged(rng, rng.permutation(near_powers), info.nmant // 2 + 2) for _ in "xy"),
        (x, any_bits(rng, dtype, count)),
        (some, rng.permutation(some)),
        (x, x * spread(rng, -info.nmant - 3, info.nmant + 3, count)),
        (y, nudged(rng, y, info.nmant + 1)),
        (nudged(rng, (y * wholes).astype(dtype), 2), y),  # quotients that are nearly whole
        (few_bits * scale, rng.permutation(few_bits) * scale),  # ties among subnormals
        (bases, exponents / np.log2(bases)),  # powers of every size
        (rng.uniform(0, 4, count), rng.integers(0, 70, count)),
    ]
    rows = [np.concatenate(row, dtype=dtype, casting="unsafe") for row in zip(*groups, strict=True)]
    specials = np.transpose(list(itertools.product(special_values(dtype), repeat=2)))
    return np.concatenate([specials, [with_any_sign(rng, row) for row in rows]], axis=1)


def finite_complex(rng, dtype, count):
    real = np.finfo(dtype).dtype.type
    circle = np.exp(2j * np.pi * rng.random(count)) * nudged(rng, np.ones(count, real), 20)
    values = np.concatenate([joined(*pairs(rng, real, count)), circle], dtype=dtype)
    return values[np.isfinite(values) & (values != 0)]
