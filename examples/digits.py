"""Trains a small convolutional network on scikit-learn's digits, and tests it on unseen ones."""

import numpy as np
from sklearn.datasets import load_digits

import vkern as vk
from vkern import nn

EPOCHS, BATCH = 6, 32


def train() -> float:
    """Returns the share of the held-out images that the network gets right."""
    digits = load_digits()
    images, labels = (digits.images[:, None] / 16).astype(np.float32), digits.target
    is_held_out = np.arange(len(labels)) % 5 == 0
    x, y = vk.asarray(images[~is_held_out]), vk.asarray(labels[~is_held_out])

    draw = vk.random.Generator(seed=1)
    network = nn.Sequence(
        nn.Conv2d(1, 16, 3, padding=1, activation="relu", generator=draw),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Dense(16 * 4 * 4, 64, activation="relu", generator=draw),
        nn.Dropout(0.1, generator=draw),
        nn.Dense(64, 10, generator=draw),
    )
    optimizer = nn.Adam(network, lr=0.01)

    def learn(chosen: vk.Array) -> vk.Array:
        with nn.Tape() as tape:
            loss = nn.softmax_cross_entropy(network(x[chosen], training=True), y[chosen])
        optimizer.minimize(tape, loss)
        return loss

    step = nn.Recording(learn, np.arange(BATCH))
    for epoch in range(EPOCHS):
        optimizer.lr = 0.01 * (1 - epoch / EPOCHS)
        for chosen in draw.permutation(len(y))[: len(y) // BATCH * BATCH].reshape(-1, BATCH):
            step(chosen)
        print(f"epoch {epoch + 1}: loss {step.result:.4f}")
    guesses = np.asarray(network(images[is_held_out])).argmax(axis=1)
    return float(np.mean(guesses == labels[is_held_out]))


if __name__ == "__main__":
    print(f"right on held-out images: {train():.1%}")
