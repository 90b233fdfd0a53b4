"""One of two ranks that train together. It prints what it saw as JSON."""

import json
import sys
from datetime import timedelta

import torch
import torch.distributed as distributed

import framefeed as ff
from tests.data.files import AUGMENT, indices_of

rank, photos, meeting_place = int(sys.argv[1]), *sys.argv[2:]
torch.manual_seed(rank)  # Ranks that are seeded apart must still agree on the order.

data = ff.ImageDataset(photos, AUGMENT, output="torch")
training = ff.Loader(data, 1, shuffle=True, on_error="skip")
evaluation = ff.Loader(data, 4, on_error="skip")

distributed.init_process_group(
    "gloo", f"file://{meeting_place}/group", timedelta(seconds=60), world_size=2, rank=rank
)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(3, 2))
optimizer = torch.optim.SGD(model.parameters(), 0.1)
epochs = []
for _ in range(2):
    epochs.append([])
    for batch in training:
        scores = model(batch["image"].float().mean((2, 3)) / 255)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(scores, batch["label"]).backward()
        optimizer.step()
        epochs[-1] += batch["index"].tolist()

weights = model.module.weight.tolist()
print(json.dumps({"epochs": epochs, "weights": weights, "evaluated": indices_of(evaluation)}))
distributed.destroy_process_group()
