"""Training the network with PyTorch, on one thread, from a seed. A checkpoint after each epoch lets it resume."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np
import torch

from fstmt.core.arrays import Array, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.storage import load, save
from fstmt.models.neural.examples import ChoiceCorpus, Examples
from fstmt.models.neural.export import export_network
from fstmt.models.neural.network import ChoiceNetwork
from fstmt.models.neural.runtime import StoredNetwork
from fstmt.models.neural.settings import NeuralSettings

_LEARNING_RATE, _EMBEDDING_RATE, _WARM_UP = 4e-3, 0.03, 0.02
_DECAY = 0.98  # of the squared gradients
_HELPING_WEIGHT = 0.5  # of the two tasks that only help the LSTM to learn
_PATIENCE, _NOISE = 3, 0.02  # training stops once this many held-out losses in a row exceed the best by this share
_PYTORCH_LOCK = Lock()  # a process has one random generator and one ONNX exporter, so trainings take turns

log = logging.getLogger(__name__)


class Plan(NamedTuple):
    """The settings that depend on the size of the corpus."""

    width: int
    epochs: int
    dropout: float
    batch_words: int

    @staticmethod
    def choose(settings: NeuralSettings, words: int) -> "Plan":
        """A small corpus gets a narrower network, more passes in smaller batches, and more dropout."""
        width = settings.width or (128 if words > 100_000 else 64)
        effort = 4500 if settings.layers == 1 else 11_500  # a deeper network goes on gaining for longer
        epochs = settings.epochs or int(np.clip(effort / words**0.5, 2, 20))
        dropout = (0.2 if epochs > 5 else 0.1) if settings.dropout is None else settings.dropout
        return Plan(width, epochs, dropout, int(np.clip(words // 300, 200, 800)))


class _Checkpoint(NamedTuple):
    """The state of training at the end of an epoch."""

    losses: list[float]  # on the held-out pairs, after each epoch so far
    current: dict[str, Array]  # the parameters, and the optimisers' moments
    best: dict[str, Array]


class Trainer:
    """A network with its examples and its optimisers: Adam, and for embeddings a form of it with one moment a row."""

    def __init__(self, examples: Examples, plan: Plan, layers: int) -> None:
        uses = examples.source_uses, examples.target_uses
        self.examples, self.network = examples, ChoiceNetwork(*uses, plan.width, layers, plan.dropout)
        self.tables = [self.network.source.table, self.network.target.table]
        self.dense = [each for name, each in self.network.named_parameters() if not name.endswith("table")]
        self.adam = torch.optim.AdamW(self.dense, 0.0, (0.9, _DECAY), weight_decay=0.05, fused=True)
        self.squares = [torch.zeros(len(table), 1) for table in self.tables]
        for parameter in self.dense:
            parameter.grad = torch.zeros_like(parameter)
        self.adam.step()  # this only makes Adam's moments, so that a checkpoint has somewhere to go
        capabilities = torch.cpu.get_capabilities()
        self.has_bfloat16 = bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))

    def get_state(self) -> dict[str, torch.Tensor]:
        """Every tensor that training changes, by name."""
        moments = [*(each for state in self.adam.state.values() for each in state.values()), *self.squares]
        return self.network.state_dict() | {f"moment {number}": each for number, each in enumerate(moments)}

    def copy_state(self) -> dict[str, Array]:
        return {name: tensor.numpy().flatten() for name, tensor in self.get_state().items()}

    def set_state(self, state: dict[str, Array]) -> None:
        for name, tensor in self.get_state().items():
            tensor.copy_(torch.from_numpy(state[name]).view_as(tensor))

    def learn(self, sentences: Longs, rate: float, batch_words: int) -> None:
        """Take one step on a batch, with this share of the highest learning rates."""
        self.network.train().zero_grad()
        with torch.autocast("cpu", torch.bfloat16, self.has_bfloat16):
            choice, joint, order = self.network(self.examples.make_batch(sentences, leave_out=True))
        ((choice + _HELPING_WEIGHT * (joint + order)) / batch_words).backward()
        torch.nn.utils.clip_grad_norm_(self.dense, 1.0, foreach=True)
        self.adam.param_groups[0]["lr"] = rate * _LEARNING_RATE
        self.adam.step()
        for table, squares in zip(self.tables, self.squares, strict=True):
            rows, gradient = table.grad._indices()[0], table.grad._values()
            squares[rows] = total = _DECAY * squares[rows] + gradient.square().mean(1, keepdim=True)
            table.data.index_add_(0, rows, gradient * (-rate * _EMBEDDING_RATE * (total + 1e-12).rsqrt()))

    def evaluate(self, batches: list[Longs]) -> float:
        """The mean loss of word choice alone."""
        self.network.eval()
        with torch.no_grad():
            total = sum(float(self.network(self.examples.make_batch(each, leave_out=False))[0]) for each in batches)
        return total / int(self.examples.source.lengths[np.concatenate(batches)].sum())


def train_network(
    corpus: ChoiceCorpus, settings: NeuralSettings, progress: Callable[[float], None], checkpoint: Path
) -> StoredNetwork:
    """The network of the epoch that did best on held-out pairs. It goes on from `checkpoint`, if one is there."""
    with _isolate_pytorch():
        torch.manual_seed(settings.seed)
        examples, plan = Examples(corpus), Plan.choose(settings, len(corpus.choices))
        trainer = Trainer(examples, plan, settings.layers)
        _run_epochs(trainer, plan, settings.seed, progress, checkpoint)
        return export_network(trainer.network.eval(), examples.source_features, examples.target_features)


@contextmanager
def _isolate_pytorch() -> Iterator[None]:
    """Give PyTorch the state that training needs, and afterwards restore the caller's."""
    with _PYTORCH_LOCK, torch.random.fork_rng([]), torch.inference_mode(False), torch.enable_grad():
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # so that the result does not depend on the number of cores
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def _run_epochs(trainer: Trainer, plan: Plan, seed: int, progress: Callable[[float], None], checkpoint: Path) -> None:
    """Train with a learning rate that falls linearly to zero, and leave the trainer in its best state."""
    examples, losses, best = trainer.examples, list[float](), dict[str, Array]()
    with suppress(FstmtError, OSError):
        losses, current, best = load(_Checkpoint, checkpoint)
        trainer.set_state(current)
        log.info("The network's training resumes after epoch %d.", len(losses))
    held_out = examples.group_sentences(examples.held_out, plan.batch_words, np.random.default_rng(seed))
    for epoch in range(len(losses), plan.epochs):
        if losses and min(losses[-_PATIENCE:]) > min(losses) * (1 + _NOISE):
            break
        random = np.random.default_rng([seed, epoch])
        torch.manual_seed(int(random.integers(2**63)))
        batches = examples.group_sentences(examples.kept, plan.batch_words, random)
        for number, batch in enumerate(batches):
            progress(done := (epoch + (number + 0.5) / len(batches)) / plan.epochs)
            trainer.learn(batch, min(done / _WARM_UP, 1 - done), plan.batch_words)
        losses.append(trainer.evaluate(held_out))
        log.debug("After epoch %d, the held-out loss is %.4f.", epoch + 1, losses[-1])
        current = trainer.copy_state()
        best = current if losses[-1] <= min(losses) else best
        with suppress(FstmtError, OSError):  # a full disk should cost only the means to resume
            save(_Checkpoint(losses, current, best), checkpoint, durable=False, private=True)
    trainer.set_state(best)
