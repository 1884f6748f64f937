"""Finding the train, dev and test text that the settings name."""

from pathlib import Path
from typing import Annotated, Literal, get_args

import webencodings
from pydantic import AfterValidator, Field, PositiveInt

from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.corpus.demo import demo_split
from knnmt_exp.corpus.files import read_corpus, require_pairs
from knnmt_exp.corpus.finding import Named, corpora_in
from knnmt_exp.corpus.references import of_files, of_table, read_scored
from knnmt_exp.corpus.standard import HUB, SACREBLEU, hub_rows, sacrebleu_files
from knnmt_exp.errors import UserError
from knnmt_exp.formats.text import Reading
from knnmt_exp.schema import settings

Split = Literal["train", "dev", "test", "general"]


def _known(encoding: str) -> str:
    if webencodings.lookup(encoding) is None:
        raise ValueError("unknown encoding; try utf-8, utf-16le or windows-1252")
    return encoding


Encoding = Annotated[str, AfterValidator(_known)]


@settings
class DataSettings:
    """Where the text is. With neither `root` nor `train`, the text is the demo corpus."""

    src: str = "en"
    tgt: str = "de"
    root: Path | None = None
    train: Path | Annotated[tuple[Path, ...], Field(min_length=1)] | None = None
    dev: Path | None = None
    test: Path | None = None
    general: Path | None = None
    encoding: Encoding = "utf-8"
    columns: Annotated[tuple[PositiveInt | str, ...], Field(min_length=2)] | None = None
    max_train: PositiveInt | None = None
    max_eval: PositiveInt | None = None

    @property
    def reading(self) -> Reading:
        columns = (self.columns[0], self.columns[1]) if self.columns else None
        return Reading(self.src, self.tgt, self.encoding, columns)


class Domain:
    """The splits of one domain, each read when first asked for."""

    def __init__(self, data: DataSettings, name: str, stems: dict[Split, Named] | None) -> None:
        self.data, self.name, self._stems = data, name, stems or {}
        self._is_demo = stems is None
        self._read: dict[Split, Corpus] = {}

    @classmethod
    def under_root(cls, data: DataSettings, name: str | None, setting: str) -> "Domain":
        """Return the domain in the folder under `data.root` that this setting names."""
        if data.root is None:
            raise UserError(f"{setting}={name} names a folder under data.root: set data.root=DIR.")
        if not data.root.is_dir():
            raise UserError(f"data.root={data.root} is not a folder.")
        if name is None or not (data.root / name).is_dir():
            known = ", ".join(sorted(path.name for path in data.root.iterdir() if path.is_dir()))
            raise UserError(
                f"Set {setting}= to a folder under {data.root}, which holds: {known or 'none'}."
            )
        folder = data.root / name
        return cls(data, name, {split: folder / split for split in ("train", "dev", "test")})

    @classmethod
    def downstream(cls, data: DataSettings, name: str | None) -> "Domain":
        """Return the domain to adapt to. `data.train`, `.dev` and `.test` replace its splits."""
        if data.train and (data.root is None or name is None):
            domain = cls(data, name or name_of(data.train), {})
        elif data.root is None and name in (None, "demo"):
            domain = cls(data, "demo", None)
        else:
            domain = cls.under_root(data, name, "downstream")
        domain._stems |= {
            split: path for split in get_args(Split) if (path := getattr(data, split))
        }
        return domain

    def without_demo(self, split: Split) -> "Domain":
        """Return it for work that needs no training text, where a named split stands by itself."""
        if self._is_demo and split in self._stems:
            return Domain(self.data, name_of(self._stems[split]), self._stems)
        return self

    def has(self, split: Split) -> bool:
        """Return whether the split was named or is there. Half of a pair of files counts."""
        if split not in self._stems:
            return self._is_demo and split != "general"
        named = self._stems[split] == getattr(self.data, split)
        return named or any(map(Path.is_file, self._files(split)))

    def __getitem__(self, split: Split) -> Corpus:
        if split not in self._read:
            limit = self.data.max_train if split == "train" else self.data.max_eval
            self._read[split] = self._whole(split).head(limit)
        return self._read[split]

    def files(self) -> list[Path]:
        """Return every file that its splits are read from."""
        return [file for split in self._stems for file in self._files(split)]

    def _files(self, split: Split) -> list[Path]:
        corpora = corpora_in(self._stems[split], self.data.reading)
        return [file for files in corpora for file in files]

    def _whole(self, split: Split) -> Corpus:
        name = f"{self.name} {split}"
        if split in self._stems:
            named = self._stems[split]
            return require_pairs(self._named(name, named, split), named, self.data.reading)
        if self._is_demo:
            return Corpus.of(name, *demo_split(split, self.data.src, self.data.tgt))
        raise UserError(f"This stage needs a {split} split. Name one with data.{split}=FILE.")

    def _named(self, name: str, named: Named, split: Split) -> Corpus:
        reading, columns, text = self.data.reading, self.data.columns or (), str(named)
        if text.startswith(SACREBLEU):
            source, *references = sacrebleu_files(text, reading)
            return of_files(name, source, references, "utf-8")
        if text.startswith(HUB):
            return of_table(name, hub_rows(text, split), text, reading, columns)
        if split == "train":
            return read_corpus(name, named, reading)
        return read_scored(name, named, reading, columns)


def name_of(named: Named) -> str:
    """Return a name for the domain of these files. A glob has its folder's."""
    first = named if isinstance(named, Path) else named[0]
    stems = (path.stem for path in (first, *first.parents))
    return next((stem for stem in stems if stem and not set(stem) & set("*?")), "memory")
