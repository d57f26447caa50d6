"""Finds the centres of three clouds of random points. Only the result leaves the GPU."""

import vkern as vk

generator = vk.random.Generator(seed=1)
true_centres = vk.asarray([[-4, 0], [0, 5], [4, -1]], vk.float32)
points = true_centres[generator.integers(0, 3, 30_000)]
points += generator.normal(points.shape, dtype=vk.float32)

centres = vk.asarray([[-1, 0], [0, 1], [1, 0]], vk.float32)
for _ in range(10):
    # The differences are squared and summed in one kernel, and never stored.
    distances = vk.sum((points[:, None] - centres) ** 2, axis=-1)
    members = vk.one_hot(distances.argmin(axis=1), 3, dtype=vk.float32)
    centres = members.T @ points / members.sum(axis=0)[:, None]

for x, y in centres.tolist():
    print(f"{x:5.2f} {y:5.2f}")
