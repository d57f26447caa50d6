"""Seeded random programs. As a script, it runs some on the device and pickles what they read."""

import pickle
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

SIDE = 6


class Program:
    """All its choices follow from the seed, so it is the same with NumPy and with vkern."""

    def __init__(self, seed, xp, shared=(), *, is_elementwise=False):
        self.random, self.xp, self.seen = random.Random(seed), xp, []
        self.is_elementwise = is_elementwise
        self.shared = list(shared)  # which it only reads
        self.own = [self.uploaded() for _ in range(3)]

    def data(self):
        rng = np.random.default_rng(self.random.getrandbits(32))
        return rng.uniform(-1, 1, (SIDE, SIDE)).astype(np.float32)

    def uploaded(self):
        return self.xp.asarray(self.data())

    def viewed(self, x):
        return self.random.choice([x, x, x, x.T, x[::-1]])

    def operand(self, among=None):
        among = among or self.shared + self.own
        return among[-1] if self.random.random() < 0.5 else self.viewed(self.random.choice(among))

    def computed(self, a, b):
        """Results stay between -1 and 1, and do not magnify errors by much."""
        xp, scalar = self.xp, self.random.choice([0.25, 0.5, -0.75])
        ways = [
            lambda: (a + b) * 0.5,
            lambda: a * b,
            lambda: a * scalar,
            lambda: xp.tanh(a - b),
            lambda: xp.maximum(a, b[2] * 0.875),
            lambda: xp.copy(a),
        ]
        others = [
            lambda: (a @ b + b[0]) / (SIDE + 1),
            lambda: (a - (a * b).mean(1, keepdims=True)) * 0.5,
            lambda: xp.concat([a[:2], b[2:]]),
            lambda: a[[5, 0, 0, 2, 1, 3]],
            lambda: a.cumsum(0) / SIDE,
        ]
        return self.random.choice(ways if self.is_elementwise else ways + others)()

    def write(self):
        target, source = self.viewed(self.random.choice(self.own)), self.operand()
        match self.random.randrange(5):
            case 0:
                target *= source
            case 1:
                target[1:4] = source[2:5]
            case 2:
                target[...] = self.data()
            case 3:
                target[:, 1] = 0.5
            case 4:
                self.xp.negative(source, out=target)

    def differentiate(self):
        """NumPy makes the same choices, and has no result."""
        x, others = self.xp.copy(self.operand()), [self.operand()]
        tape = self.xp.nn.Tape() if self.xp is not np else np.errstate()
        with tape:
            if self.xp is not np:
                tape.watch(x)
            chain = [*others, x]
            for _ in range(4):
                chain.append(self.computed(chain[-1], self.operand(chain)))
        self.seen.append(None if self.xp is np else tape.gradient(chain[-1], x))

    def run(self, steps):
        for _ in range(steps):
            action = self.random.random()
            if action < 0.55:
                self.own.append(self.computed(self.operand(), self.operand()))
            elif action < 0.6:
                self.own.append(self.viewed(self.random.choice(self.own)))
            elif action < 0.75:
                self.write()
            elif action < 0.8:
                self.seen.append(np.array(self.operand()))
            elif action < 0.83 and not self.is_elementwise:
                self.differentiate()
            elif action < 0.88:
                self.own.append(self.uploaded())
            while len(self.own) > self.random.randint(2, 8):
                del self.own[self.random.randrange(len(self.own) - 1)]
        return self


def results_of(seed, xp):
    """Two threads read the values of a first program, which then goes on and writes to them."""
    is_elementwise = seed % 3 == 0
    first = Program(seed, xp, is_elementwise=is_elementwise).run(25)
    others = [Program(f"{seed}.{i}", xp, first.own, is_elementwise=is_elementwise) for i in (0, 1)]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda program: program.run(20), others))
    first.run(15)
    arrays = (x for program in (first, *others) for x in program.seen + program.own)
    return [None if x is None else np.array(x) for x in arrays]


if __name__ == "__main__":
    import vkern

    with open(sys.argv[1], "wb") as file:
        pickle.dump([results_of(seed, vkern) for seed in range(int(sys.argv[2]))], file)
