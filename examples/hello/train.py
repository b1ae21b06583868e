"""Each replica fits a line to noisy points at a learning rate of its own. It needs only Python."""

import json
import os
import random
from pathlib import Path

index = int(os.environ["GANGLY_INDEX"])
rate = 0.5 / 4**index

random.seed(0)
points = [(x, 3 * x + 1 + random.gauss(0, 0.1)) for x in (random.random() for _ in range(200))]
slope = offset = 0.0
for step in range(1, 301):
    errors = [(slope * x + offset - y, x) for x, y in points]
    slope -= rate * sum(error * x for error, x in errors) / len(points)
    offset -= rate * sum(error for error, _ in errors) / len(points)
    if step % 100 == 0:
        loss = sum(error**2 for error, _ in errors) / len(points)
        print(f"rate {rate}, step {step}: y = {slope:.2f}x + {offset:.2f}, loss {loss:.4f}")

Path(f"model-{index}.json").write_text(json.dumps({"slope": slope, "offset": offset}))
