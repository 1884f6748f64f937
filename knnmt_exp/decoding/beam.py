"""Batched beam search, with the scoring and stopping rules of transformers' `generate`."""

from dataclasses import dataclass, fields
from typing import Protocol

import torch
from torch import Tensor


class Stepper(Protocol):
    def candidates(self, tokens: Tensor, n: int) -> tuple[Tensor, Tensor]:
        """From the [sentences, beams] latest tokens to each hypothesis's best next ones.

        Returns [sentences x beams, n] log-probabilities and distinct tokens, best first.
        """

    def reorder(self, parents: Tensor) -> None:
        """Beam b of sentence s now continues its beam `parents[s, b]`."""

    def keep(self, sentences: Tensor) -> None:
        """Go on with these sentences. Each stays in its place or takes a dropped one's."""


@dataclass
class _Open:
    """The sentences still in the batch. The first dimension of every field is theirs."""

    index: Tensor  # place in the original batch
    limit: Tensor
    done: Tensor
    scores: Tensor  # [sentences, beams]: summed log-probabilities, best first
    tokens: Tensor  # [sentences, beams, max length]
    finished: Tensor  # [sentences, beams]: the best normalised scores so far, best first
    best: Tensor  # [sentences, max length]: the tokens behind finished[:, 0], then -1

    @classmethod
    def begin(cls, limits: Tensor, beams: int, longest: int) -> "_Open":
        """Each sentence starts with a single empty beam."""
        count = len(limits)
        return cls(
            index=torch.arange(count, device=limits.device),
            limit=limits,
            done=torch.zeros_like(limits, dtype=torch.bool),
            scores=limits.new_zeros(count, 1, dtype=torch.float32),
            tokens=limits.new_full((count, 1, longest), -1),
            finished=limits.new_full((count, beams), -torch.inf, dtype=torch.float32),
            best=limits.new_full((count, longest), -1),
        )

    def only(self, sentences: Tensor) -> "_Open":
        return _Open(*(getattr(self, field.name)[sentences] for field in fields(self)))


@dataclass(frozen=True)
class BeamSearch:
    beams: int
    length_penalty: float
    start: int
    eos: int
    forced: int = 0  # prompt tokens after the first, which count towards the length
    check_every: int = 1  # steps between looks at what has finished; each look waits for a GPU

    def __call__(self, stepper: Stepper, limits: Tensor) -> list[list[int]]:
        """Each sentence's best tokens. They end in `eos` unless its limit cut them short."""
        longest = int(limits.max())
        batch = _Open.begin(limits, self.beams, longest)
        results = batch.best.clone()
        for position in range(longest):
            self._step(stepper, batch, position)
            if (position + 1) % self.check_every == 0 and batch.done.any():
                results[batch.index] = batch.best
                kept = _fill_gaps(batch.done)
                if len(kept) == 0:
                    break
                batch = batch.only(kept)
                stepper.keep(kept)
        results[batch.index] = batch.best
        return [[token for token in row if token >= 0] for row in results.tolist()]

    def _step(self, stepper: Stepper, batch: _Open, position: int) -> None:
        latest = batch.tokens[:, :, position - 1]
        if position == 0:
            latest = torch.full_like(latest, self.start)
        # A beam has one way to end, so its best beams + 1 tokens hold all that can matter.
        log_probs, tokens = stepper.candidates(latest, self.beams + 1)
        per_beam = tokens.shape[1]
        scores = (batch.scores.view(-1, 1) + log_probs).view(len(latest), -1)
        tokens = tokens.reshape(len(latest), -1)  # [sentences, beams x per_beam]

        def extended(choices: Tensor) -> Tensor:
            paths = batch.tokens.take_along_dim((choices // per_beam)[:, :, None], 1)
            paths[:, :, position] = tokens.gather(1, choices)
            return paths

        at_limit = batch.limit <= position + 1
        ends = (tokens == self.eos) | at_limit[:, None]
        norm = (position + 1 + self.forced) ** self.length_penalty
        width = min(self.beams, per_beam)

        top, choices = scores.topk(width)
        if self.check_every > 1 or ends.any():
            ended = ends.gather(1, choices) & ~batch.done[:, None]
            ending = torch.where(ended, top / norm, -torch.inf)
            winner, place = ending.max(1, keepdim=True)
            improves = winner > batch.finished[:, :1]
            batch.best = torch.where(improves, extended(choices.gather(1, place))[:, 0], batch.best)
            batch.finished = torch.cat([batch.finished, ending], 1).topk(self.beams).values
            top, choices = scores.masked_fill(ends, -torch.inf).topk(width)

        batch.scores, batch.tokens = top, extended(choices)
        stepper.reorder(choices // per_beam)

        leader = batch.scores[:, 0]
        # The second test stops sooner than `generate`, and only when its answer cannot change.
        best_possible = leader / (batch.limit + self.forced) ** self.length_penalty
        batch.done |= leader / norm <= batch.finished[:, -1]
        batch.done |= best_possible <= batch.finished[:, 0]


def _fill_gaps(done: Tensor) -> Tensor:
    """The open sentences, ordered so that as few as possible change place."""
    remaining = (~done).nonzero()[:, 0]
    count = len(remaining)
    order = torch.arange(count, device=done.device)
    order[done[:count]] = remaining[remaining >= count]
    return order
