"""What the families that descend from BART share."""

from typing import Any, ClassVar

from torch import Tensor

from knnmt_exp.nmt.families.base import Family
from knnmt_exp.nmt.session import Decoder
from knnmt_exp.nmt.step.bart import BartDecoder


class BartLike(Family):
    pre_norm: ClassVar[bool] = False
    scales_embeddings_itself: ClassVar[bool] = False

    def decoder(self, network: Any, tokenizer: Any) -> Decoder:
        return BartDecoder(self, network, tokenizer)

    def last_feed_forward(self, network: Any) -> Any:
        return network.model.decoder.layers[-1].fc1

    def positions(self, network: Any, sentence: Tensor) -> Tensor:
        return network.model.decoder.embed_positions(sentence)
