"""The loader inside real trainers."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import framefeed as ff
from tests.data.files import AUGMENT


def test_two_ranks_train_in_step_and_evaluate_each_sample_once(spoiled_photos, tmp_path):
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    ranks = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.data.ddp_rank", str(rank), spoiled_photos, tmp_path],
            cwd=Path(__file__).parents[2],
            env=os.environ | loopback,
            stdout=subprocess.PIPE,
        )
        for rank in range(2)
    ]
    try:
        # Some versions of Gloo print a line of their own first.
        outputs = [rank.communicate(timeout=120)[0] for rank in ranks]
        first, second = (json.loads(output.splitlines()[-1]) for output in outputs)
    finally:
        for rank in ranks:
            rank.kill()
    good = [number for number in range(23) if number not in (4, 5, 6, 7, 20)]
    for mine, theirs in zip(first["epochs"], second["epochs"], strict=True):
        assert len(mine) == len(theirs) == 12
        assert sorted({*mine, *theirs}) == good
    assert first["epochs"][0] != first["epochs"][1]
    assert first["weights"] == second["weights"]
    assert first["evaluated"] + second["evaluated"] == good


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("stop", [3, 5, 7, "epoch"])
def test_a_lightning_fit_is_stopped_and_resumed(photos, tmp_path, stop):
    import lightning
    from lightning.pytorch.callbacks import ModelCheckpoint

    class Recorder(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.zeros(()))
            self.seen, self.validated = [], []

        def training_step(self, batch, _):
            self.seen.append((self.current_epoch, batch["image"].tolist()))
            return (self.weight - batch["image"].float().mean()).abs()

        def validation_step(self, batch, _):
            self.validated += batch["index"].tolist()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    def fit(seed, resume=None, saving=None, **limits):
        data, model = ff.ImageDataset(photos, AUGMENT, output="torch"), Recorder()
        trainer = lightning.Trainer(
            accelerator="cpu",
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            enable_checkpointing=bool(saving),
            callbacks=[ModelCheckpoint(tmp_path, "stop", **saving)] if saving else [],
            **{"max_epochs": 3, **limits},
        )
        training = ff.Loader(data, 5, shuffle=True, seed=seed)
        trainer.fit(model, training, ff.Loader(data, 8), ckpt_path=resume)
        return model

    unbroken = fit(seed=0)
    assert len(unbroken.seen) == 15
    assert unbroken.validated[-23:] == list(range(23))
    if stop == "epoch":
        before = fit(seed=0, saving={"every_n_epochs": 1}, max_epochs=1)
    else:
        before = fit(seed=0, saving={"every_n_train_steps": stop}, max_steps=stop)
    # Lightning restores a loader's state, and with it the seed, only from within an epoch.
    after = fit(seed=0 if stop == "epoch" else 1, resume=tmp_path / "stop.ckpt")
    assert [epoch for epoch, _ in before.seen + after.seen] == [0] * 5 + [1] * 5 + [2] * 5
    assert before.seen + after.seen == unbroken.seen
