"""Label-smoothed cross-entropy that never holds a whole batch's probabilities in fp32."""

from typing import Any

import torch
from torch import Tensor

CPU_ROWS = 8  # this many rows of probabilities stay in the processor's cache


class _SmoothedLoss(torch.autograd.Function):
    """Works out the gradient, softmax minus target, in the same pass as the loss."""

    @staticmethod
    def forward(context: Any, logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
        gradient, losses = torch.empty_like(logits), []
        size = CPU_ROWS * torch.get_num_threads() if logits.is_cpu else len(logits)
        pieces = (tensor.split(size) for tensor in (logits, labels[:, None], gradient))
        for scores, wanted, out in zip(*pieces, strict=True):
            log_probs = scores.float().log_softmax(1)
            of_label = log_probs.gather(1, wanted)
            losses.append((1 - smoothing) * of_label[:, 0] + smoothing * log_probs.mean(1))
            probs = log_probs.exp_().sub_(smoothing / logits.shape[1])
            out.copy_(probs.scatter_add_(1, wanted, torch.full_like(of_label, smoothing - 1)))
        context.save_for_backward(gradient)
        return -torch.cat(losses).mean()

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> tuple[Tensor, None, None]:
        (gradient,) = context.saved_tensors
        return gradient.mul_(upstream[0] / len(gradient)), None, None


def smoothed_loss(logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """Equal to `cross_entropy(logits, labels, label_smoothing=smoothing)`."""
    loss: Tensor = _SmoothedLoss.apply(logits, labels, smoothing)
    return loss
