"""The draws of `numpy.random.RandomState`, so that a compiled fit starts as its estimator does.

Matsumoto and Nishimura, "Mersenne Twister", 1998. A *twister* is a uint32 array: the generator's
words, and then the place of the next one to use.
"""

from typing import Any

import numpy as np

from ..runtime import Array, inline, jit, stands_in_for
from ..vector import empty

MAX_SEED = 2**32 - 1
_WORDS = 624
_OFFSET = 397


def twister_of(random: Any) -> Array:
    """One that goes on from where a `RandomState` stands."""
    _, words, place, *_ = random.get_state()
    return np.append(words, place).astype(np.uint32)


@jit(allocates=True)
def seeded_twister(seed: int) -> Array:
    twister = empty((_WORDS + 1,), np.uint32)
    word = np.int64(seed)
    for i in range(_WORDS):
        twister[i] = word
        word = (1812433253 * (word ^ word >> 30) + i + 1) & MAX_SEED
    twister[_WORDS] = _WORDS
    return twister


@inline
def _renew(twister: Array, i: int, following: int, far: int) -> None:
    joined = np.int64(twister[i]) & 0x80000000 | np.int64(twister[following]) & 0x7FFFFFFF
    twister[i] = np.int64(twister[far]) ^ joined >> 1 ^ (joined & 1) * 0x9908B0DF


@jit
def _next_word(twister: Array) -> int:
    if twister[_WORDS] == _WORDS:
        for i in range(_WORDS - _OFFSET):
            _renew(twister, i, i + 1, i + _OFFSET)
        for i in range(_WORDS - _OFFSET, _WORDS - 1):
            _renew(twister, i, i + 1, i + _OFFSET - _WORDS)
        _renew(twister, _WORDS - 1, 0, _OFFSET - 1)
        twister[_WORDS] = 0
    word = int(np.int64(twister[twister[_WORDS]]))
    twister[_WORDS] += 1
    word ^= word >> 11
    word ^= word << 7 & 0x9D2C5680
    word ^= word << 15 & 0xEFC60000
    return word ^ word >> 18


def draw_integer(random: Any, stop: int) -> int:
    return int(random.randint(stop, dtype=np.int64))


@stands_in_for(draw_integer)
@jit
def _draw_integer(twister: Array, stop: int) -> int:
    mask = 0
    while mask < stop - 1:
        mask = 2 * mask + 1
    drawn = stop if mask else 0
    while drawn >= stop:
        high = _next_word(twister) if mask > MAX_SEED else 0
        drawn = (high << 32 | _next_word(twister)) & mask
    return drawn


def draw_uniforms(random: Any, count: int) -> Array:
    return random.random_sample(count)


@stands_in_for(draw_uniforms)
@jit(allocates=True)
def _draw_uniforms(twister: Array, count: int) -> Array:
    out = empty((count,), np.float64)
    for i in range(count):
        high = _next_word(twister) >> 5
        out[i] = (high << 26 | _next_word(twister) >> 6) * 2.0**-53
    return out
