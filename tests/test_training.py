import json
import multiprocessing
import signal

import pytest
import torch
from joblib.externals import loky
from safetensors.torch import load_file

from knnmt_exp import pipeline
from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.errors import UserError
from knnmt_exp.training.loop import Learner, fit
from knnmt_exp.training.smoothed_loss import smoothed_loss


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_smoothed_loss_and_its_gradient_equal_torch(smoothing):
    torch.manual_seed(0)
    logits, labels = torch.randn(21, 11, requires_grad=True), torch.randint(11, (21,))
    ours = 3 * smoothed_loss(logits, labels, smoothing)
    theirs = 3 * torch.nn.functional.cross_entropy(logits, labels, label_smoothing=smoothing)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits)[0] for loss in (ours, theirs)))


class Walker(Learner):
    """Each step adds its batch to one weight. Dev wants that weight to be 2."""

    has_dev = True

    def __init__(self, batches):
        super().__init__(seed=0)
        self.batches, self.weight = batches, torch.nn.Parameter(torch.zeros(()))

    def train_plan(self, random):
        return self.batches

    def dev_plan(self):
        return [0.0]

    def load(self, planned):
        return torch.tensor(planned)

    def loss(self, batch, training):
        return (-batch * self.weight if training else (self.weight - 2).abs()), 1

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=1)


def test_the_best_epoch_on_dev_is_kept(tmp_path):
    walker = Walker([1.0])
    history = fit(walker, 4, 1, Runtime(), tmp_path)
    assert [epoch["dev_loss"] for epoch in history] == [1, 0, 1, 2]
    assert walker.weight.item() == 2


def test_a_loss_that_is_not_finite_is_a_user_error(tmp_path):
    with pytest.raises(UserError, match="learning rate"):
        fit(Walker([float("nan")]), 1, 1, Runtime(), tmp_path)


def test_ctrl_c_stays_an_interrupt(tmp_path, monkeypatch):
    monkeypatch.setattr(Walker, "load", lambda *_: signal.raise_signal(signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        fit(Walker([1.0]), 1, 1, Runtime(), tmp_path)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def history(folder):
    return json.loads((folder / "history.json").read_text())


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_fine_tuning_lowers_the_dev_loss(configure, precision):
    settings = configure(finetune={"epochs": 3, "lr": 0.01}, runtime={"precision": precision})
    losses = [epoch["dev_loss"] for epoch in history(pipeline.finetune(settings))]
    assert losses == sorted(losses, reverse=True)


def test_two_processes_average_their_gradients_even_in_a_joblib_worker(tmp_path):
    walker = Walker([1.0, 2.0])
    multiprocessing.set_start_method(
        loky.backend.get_context("loky").get_start_method(), force=True
    )
    try:
        fit(walker, 1, 2, Runtime(), tmp_path)
    finally:
        multiprocessing.set_start_method(None, force=True)
    assert walker.weight.item() == 1.5  # one process would take two steps and reach 3


def test_both_learners_train_with_ddp(configure):
    settings = configure(finetune={"devices": 2}, reviser={"devices": 2, "batch_size": 32})
    assert pipeline.train_reviser(settings).down.weight.abs().sum() > 0
    assert len(history(pipeline.finetune(settings))) == 1


@pytest.mark.parametrize(
    ("stage", "learner"), [("finetune", "Finetuner"), ("train_reviser", "ReviserLearner")]
)
def test_a_resumed_run_equals_an_unbroken_one(stage, learner, configure, tmp_path, monkeypatch):
    def weights(cache):
        settings = configure(
            cache_dir=str(tmp_path / cache),
            finetune={"epochs": 3, "dropout": True},
            reviser={"epochs": 3, "batch_size": 32},
        )
        made = getattr(pipeline, stage)(settings)
        return load_file(made / "model.safetensors") if stage == "finetune" else made.state_dict()

    unbroken, step, epochs = weights("unbroken"), Learner.training_step, []

    def breaking(self, batch):
        if type(self).__name__ == learner:
            epochs.append(self.current_epoch)
            if epochs.count(1) == 2 and self.current_epoch == 1:
                raise RuntimeError("power cut")
        return step(self, batch)

    monkeypatch.setattr(Learner, "training_step", breaking)
    with pytest.raises(RuntimeError, match="power cut"):
        weights("broken")
    first_epoch = epochs.count(0)
    torch.testing.assert_close(weights("broken"), unbroken, rtol=0, atol=0)
    assert epochs.count(0) == first_epoch
    assert not list((tmp_path / "broken").glob("*/*.resume"))
