"""T5, original or gated (flan)."""

import re
from typing import Any

from knnmt_exp.errors import UserError
from knnmt_exp.nmt.families.base import Family
from knnmt_exp.nmt.languages import Direction
from knnmt_exp.nmt.session import Decoder
from knnmt_exp.nmt.step.t5 import T5Decoder


class T5(Family):
    model_type, title = "t5", "T5"
    learning_rate = 5e-4
    starts_with_pad = True

    def decoder(self, network: Any, tokenizer: Any) -> Decoder:
        return T5Decoder(self, network, tokenizer)

    def stacks(self, network: Any) -> Any:
        return network

    def last_feed_forward(self, network: Any) -> Any:
        return network.decoder.block[-1].layer[-1].DenseReluDense

    def source_prefix(self, config: Any, tokenizer: Any, direction: Direction) -> str:
        tasks = getattr(config, "task_specific_params", None) or {}
        for task, parameters in tasks.items():
            named = re.fullmatch(r"translation_(\w+)_to_(\w+)", task)
            if named and direction.goes(*named.groups()):
                return str(parameters["prefix"])
        raise UserError(
            f"This T5 model lists no task for {direction.src} to {direction.tgt}. Check data.src "
            "and data.tgt, or give its prompt, as in "
            'model.prefix="translate English to German: ".'
        )
