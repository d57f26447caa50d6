"""The random streams of docs/random.md, written plainly and apart from the library."""

import numpy as np

MASK32, MASK64 = 2**32 - 1, 2**64 - 1
XOSHIRO_JUMP = (0x8764000B, 0xF542D2D3, 0x6FA035C3, 0x77F2DB5B)
XOSHIRO_LONG_JUMP = (0xB523952E, 0x0B6F099F, 0xCCF5A0EF, 0x1C580662)


def splitmix64(seed, n=1):
    z = (seed + n * 0x9E3779B97F4A7C15) & MASK64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & MASK64
    z = (z ^ z >> 27) * 0x94D049BB133111EB & MASK64
    return z ^ z >> 31


def philox_block(counter, key):
    c0, c1, c2, c3 = (np.asarray(word, np.uint64) for word in counter)
    for round_number in range(10):
        k0 = (key + round_number * 0x9E3779B9) & MASK32
        k1 = ((key >> 32) + round_number * 0xBB67AE85) & MASK32
        p, q = c0 * 0xD2511F53, c2 * 0xCD9E8D57
        c0, c1, c2, c3 = q >> 32 ^ c1 ^ k0, q & MASK32, p >> 32 ^ c3 ^ k1, p & MASK32
    return np.stack([c0, c1, c2, c3], axis=-1).astype(np.uint32)


def philox(count, seed=0, stream=0, start=0):
    blocks = np.arange(count // 4 + 2, dtype=np.uint64) + start // 4
    counter = (blocks & MASK32, blocks >> 32, stream & MASK32, stream >> 32)
    return philox_block(counter, seed).ravel()[start % 4 :][:count]


def pcg32(count, seed=0, stream=0):
    def step(state):
        return (state * 6364136223846793005 + 2 * stream + 1) & MASK64

    state, words = step(step(0) + seed), []
    for _ in range(count):
        mixed, turn = (state >> 18 ^ state) >> 27 & MASK32, state >> 59
        words.append((mixed >> turn | mixed << (32 - turn)) & MASK32)
        state = step(state)
    return np.array(words, np.uint32)


def xoshiro_step(s):
    """Advances a list of four words, or of four arrays of words, and returns the output."""

    def rotate(x, bits):
        return (x << bits | x >> (32 - bits)) & MASK32

    word = (rotate((s[0] + s[3]) & MASK32, 7) + s[0]) & MASK32
    shifted = s[1] << 9 & MASK32
    s[2] = s[2] ^ s[0]
    s[3] = s[3] ^ s[1]
    s[1] = s[1] ^ s[2]
    s[0] = s[0] ^ s[3]
    s[2] = s[2] ^ shifted
    s[3] = rotate(s[3], 11)
    return word


def xoshiro_jump(state, polynomial=XOSHIRO_JUMP):
    state, total = list(state), [0] * 4
    for bit in range(128):
        if polynomial[bit // 32] >> bit % 32 & 1:
            total = [a ^ b for a, b in zip(total, state, strict=True)]
        xoshiro_step(state)
    return total


def xoshiro_lanes(lanes, seed=0, stream=0):
    low, high = splitmix64(seed, 1), splitmix64(seed, 2)
    states = [[low & MASK32, low >> 32, high & MASK32, high >> 32]]
    for _ in range(stream):
        states[0] = xoshiro_jump(states[0], XOSHIRO_LONG_JUMP)
    while len(states) < lanes:
        states.append(xoshiro_jump(states[-1]))
    return np.array(states, np.uint32)


def xoshiro_from(states, count):
    s = list(states.T.astype(np.uint64))
    rows = [xoshiro_step(s) for _ in range(count // len(states) + 1)]
    return np.concatenate(rows)[:count].astype(np.uint32)


def words(algorithm, count, seed=0, stream=0, lanes=None):
    if algorithm == "xoshiro128pp":
        return xoshiro_from(xoshiro_lanes(lanes, seed, stream), count)
    return {"philox": philox, "pcg32": pcg32}[algorithm](count, seed, stream)


def uniform(stream_words, bits=24):
    if bits == 53:
        return ((stream_words[0::2] >> 5) * 2.0**26 + (stream_words[1::2] >> 6)) / 2**53
    return (stream_words >> 32 - bits) / 2**bits


def normal(stream_words, bits=24):
    if bits == 53:
        uniforms = uniform(stream_words, bits)
        shares, turns = 1 - uniforms[0::2], uniforms[1::2]
    else:
        shares, turns = (stream_words[0::2] + 0.5) / 2**32, stream_words[1::2] / 2**32
    radius, angle = np.sqrt(-2 * np.log(shares)), 2 * np.pi * turns
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=-1).ravel()


def integers(stream_words, low, high, seed=0, stream=0, start=0):
    span, key, values = high - low, splitmix64(seed ^ splitmix64(stream)), []
    for position, word in enumerate(stream_words.tolist(), start):
        product, attempt = word * span, 0
        while product & MASK32 < 2**32 % span:
            counter = (position & MASK32, position >> 32, word, attempt)
            product, attempt = int(philox_block(counter, key)[0]) * span, attempt + 1
        values.append(low + (product >> 32))
    return np.array(values, np.int64)
