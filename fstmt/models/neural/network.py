"""The network: a bidirectional LSTM over the source, with a head for word choice and two that only help it learn."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fstmt.core.arrays import Array
from fstmt.core.ragged import Ragged
from fstmt.models.neural.examples import HISTORY, NO_ANSWER, ExampleBatch

_POINTER_WIDTH, _MAX_JUMP = 32, 8
# A feature with this many uses is hidden from half the batches, as rare ones let a network learn sentences by heart.
_RARE_USES = 20


class BagEmbedding(nn.Module):
    """The sum of the embeddings of a bag's features. Its gradient is sparse, with one row for each feature used."""

    def __init__(self, uses: Array, width: int, scale: float) -> None:
        super().__init__()
        self.table = nn.Parameter(scale * torch.randn(len(uses), width))
        self.drop_rates = torch.from_numpy(_RARE_USES / (_RARE_USES + uses))[:, None]

    def forward(self, bags: Ragged) -> Tensor:
        used, features = torch.from_numpy(bags.values).unique(return_inverse=True)
        rows, offsets = functional.embedding(used, self.table, sparse=True), torch.from_numpy(bags.offsets)
        if self.training:
            rows = rows * (torch.rand(len(used), 1) > self.drop_rates[used])
        return functional.embedding_bag(features, rows, offsets, mode="sum", include_last_offset=True)


class ChoiceHead(nn.Module):
    """Scores each word's outcomes by the dot products of their vectors with one that is made from its state."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, width // 2))

    def forward(self, states: Tensor, vectors: Tensor, rows: Tensor, prior: Tensor) -> Tensor:
        """The outcomes' negative log probabilities. `rows` and `prior` are tables of words by outcomes."""
        scores = self.query(states).unsqueeze(1) @ functional.embedding(rows, vectors).transpose(1, 2)
        return -(prior + scores.squeeze(1)).log_softmax(1)


class JointHead(nn.Module):
    """Predicts a target word from its source word's state and the target words before it (Devlin et al. 2014)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        inputs = 2 * width + HISTORY * (width // 2)
        self.query = nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width // 2))

    def forward(self, states: Tensor, vectors: Tensor, windows: Tensor, bias: Tensor) -> Tensor:
        """The summed loss of a softmax over `vectors`, which are those of the batch's own target words."""
        history = functional.embedding(windows[:, :-1], vectors).flatten(1)
        scores = functional.linear(self.query(torch.cat([states, history], 1)), vectors, bias)
        return functional.cross_entropy(scores, windows[:, -1], reduction="sum")


class OrderHead(nn.Module):
    """Points from each source word to the one that is translated next."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.ends = nn.Linear(2 * width, 2 * _POINTER_WIDTH)
        self.jumps = nn.Parameter(-0.5 * (torch.arange(-_MAX_JUMP, _MAX_JUMP + 1) - 1.0).abs())

    def forward(self, states: Tensor, answers: Tensor) -> Tensor:
        """The summed loss, for states in a table of sentences by words."""
        (origins, goals), places = self.ends(states).chunk(2, 2), torch.arange(states.shape[1])
        jumps = (places - places[:, None]).clamp(-_MAX_JUMP, _MAX_JUMP) + _MAX_JUMP
        scores = origins @ goals.transpose(1, 2) / _POINTER_WIDTH**0.5 + self.jumps[jumps]
        return functional.cross_entropy(scores.flatten(0, 1), answers, reduction="sum")


class ChoiceNetwork(nn.Module):
    """All the parameters. An outcome and a target word share the embeddings of their features."""

    def __init__(self, source_uses: Array, target_uses: Array, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.source = BagEmbedding(source_uses, width, 0.2)
        self.target = BagEmbedding(target_uses, width // 2, 0.05)
        sizes = [width] + [2 * width] * (layers - 1)
        self.layers = nn.ModuleList(nn.LSTM(size, width, bidirectional=True) for size in sizes)
        for name, bias in self.layers.named_parameters():
            if "bias_hh" in name:
                bias.data[width : 2 * width] = 1  # the forget gates start open, so that distant words are noticed
        self.dropout = dropout
        self.choice, self.joint, self.order = ChoiceHead(width), JointHead(width), OrderHead(width)

    def forward(self, batch: ExampleBatch) -> tuple[Tensor, Tensor, Tensor]:
        """The summed losses of word choice, of the joint model and of word order."""
        tensor, sentences = torch.from_numpy, self.encode(batch.source_bags, batch.words)
        states, targets = sentences.flatten(0, 1), len(batch.target_bias)
        outcomes, words = self.target(batch.target_bags).split([batch.target_bags.size - targets, targets])
        costs = self.choice(states, outcomes, tensor(batch.outcome_rows), tensor(batch.prior))
        linked = states.index_select(0, tensor(batch.affiliation))
        return (
            functional.nll_loss(-costs, tensor(batch.choices), ignore_index=NO_ANSWER, reduction="sum"),
            self.joint(linked, words, tensor(batch.windows), tensor(batch.target_bias)),
            self.order(sentences, tensor(batch.next_word)),
        )

    def encode(self, bags: Ragged, words: Array) -> Tensor:
        """The states of a table of sentences by words, whose entries index `bags`."""
        states = functional.embedding(torch.from_numpy(words.T), self.source(bags))
        for layer in self.layers:
            states, _ = layer(self._drop(states))
        return self._drop(states).transpose(0, 1).contiguous()

    def _drop(self, values: Tensor) -> Tensor:
        """Dropout. Comparing uniform numbers is several times as fast as PyTorch's own Bernoulli sampling."""
        if not self.training:
            return values
        return values * torch.rand(values.shape).ge_(self.dropout).div_(1 - self.dropout)
