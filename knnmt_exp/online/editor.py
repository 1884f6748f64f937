"""A translator with a memory of its corrections."""

import json
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from knnmt_exp.artifacts.files import require_format, write_bytes
from knnmt_exp.combiners.base import Knn, KnnSettings
from knnmt_exp.combiners.choice import Untrained
from knnmt_exp.combiners.kok import Kok, KokSettings
from knnmt_exp.decoding.stepper import Retrieval
from knnmt_exp.decoding.translator import SearchSettings, Translator, owner_of
from knnmt_exp.errors import UserError
from knnmt_exp.memory.datastore import Owner
from knnmt_exp.memory.growing import GrowingStore
from knnmt_exp.memory.retriever import Retriever
from knnmt_exp.nmt.checkpoint import KeyLayer
from knnmt_exp.nmt.forced import logits, tap
from knnmt_exp.nmt.model import Model
from knnmt_exp.nmt.spelling import Spelling

FORMAT = 1


class PostEditor:
    """Translate, accept the correction, and go on. Editors may share a model."""

    def __init__(
        self,
        model: Model,
        search: SearchSettings,
        layer: KeyLayer,
        knn: KnnSettings,
        combiner: Untrained | KokSettings,
        base: Retriever | None = None,
    ) -> None:
        self.model, self.search, self.owner = model, search, owner_of(model, layer)
        self._knn, self._combiner, self._base = knn, combiner, base
        if base:
            base.store.owner.require(self.owner)
        self._stores, self._spelling = self._empty_stores(), Spelling(model.tokenizer)

    def translate(self, source: str) -> str:
        """A character that the tokenizer lacks comes from a correction, or shows as U+FFFD."""
        translator = Translator(self.model, self.search, self.retrieval())
        (translation,) = translator.translate([source], mark_unknown=True)
        return self._spelling.restore(translation.text, source)

    @torch.inference_mode()
    def accept(self, source: str, correction: str) -> bool:
        """Remember a pair. False if it has a blank side or is too long for the model."""
        batch = self.model.pair_batch(source, correction)
        if batch is None:
            return False
        network, memory = self.model.network, self._stores["memory"]
        with tap(network, self.owner.layer) as states:
            keys = states(batch)
        if isinstance(self._combiner, KokSettings) and len(memory) >= self._knn.k:
            with tap(network, "decoder_output") as states:
                log_probs = logits(network, states(batch)).float().log_softmax(1)
            of_labels = log_probs.gather(1, batch.labels[:, None])[:, 0]
            kok = Kok(self.knn, self._stores["policy"])
            kok.learn(memory.search(keys, self._knn.k), batch.labels, of_labels)
        memory.add(keys, batch.labels)
        self._spelling.learn([correction])
        return True

    @property
    def knn(self) -> Knn:
        """The automatic temperature follows the memory as it grows."""
        return self._knn.resolve(self._stores["memory"].scale)

    def retrieval(self) -> Retrieval | None:
        """From the memory as it is now. None until that holds k entries."""
        memory, knn, wanted = self._stores["memory"].as_of_now(), self.knn, self._combiner
        if len(memory) < knn.k:
            return None
        policy = self._stores["policy"].as_of_now()
        combiner = Kok(knn, policy) if isinstance(wanted, KokSettings) else wanted.make(knn)
        return Retrieval(memory, self.owner, combiner, knn.k)

    def save(self, path: Path | str) -> None:
        """Write the accepted corrections to one safetensors file, whole or not at all."""
        tensors = {}
        for name, store in self._stores.items():
            tensors[f"{name}.keys"], tensors[f"{name}.values"] = store.entries()
        record = {"format": FORMAT, "owner": asdict(self.owner), "words": self._spelling.remembered}
        write_bytes(Path(path), save(tensors, {"knnmt_exp": json.dumps(record)}))

    @torch.inference_mode()
    def load(self, path: Path | str) -> None:
        """Replace the accepted corrections with those that `save` wrote."""
        try:
            with safe_open(path, "pt") as file:
                record = json.loads(file.metadata()["knnmt_exp"])
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, KeyError, TypeError):
            raise UserError(f"{path} is not a memory that a PostEditor saved.") from None
        require_format(record, FORMAT, Path(path))
        Owner(**record["owner"]).require(self.owner)
        stores = self._empty_stores()
        cases, width = tensors["policy.keys"].shape
        if cases and width != 2 * self._knn.k:
            raise UserError(f"{path} was saved by KoK with knn.k={width // 2}. Use that k.")
        for name, store in stores.items():
            if len(tensors[f"{name}.values"]):
                store.add(tensors[f"{name}.keys"], tensors[f"{name}.values"])
        self._stores, self._spelling.remembered = stores, record["words"]

    @torch.inference_mode()
    def _empty_stores(self) -> dict[str, GrowingStore]:
        device = self.model.runtime.device
        memory = GrowingStore(self.model.width, device, self._base)
        return {"memory": memory, "policy": GrowingStore(2 * self._knn.k, device)}
