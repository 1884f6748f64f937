"""FSMT, the port of fairseq's WMT19 models."""

from typing import Any

from knnmt_exp.nmt.families.bart_like import BartLike


class Fsmt(BartLike):
    model_type, title = "fsmt", "FSMT"
    time_first = True
    head = "model.decoder.output_projection"

    def target_tokenizer(self, tokenizer: Any) -> Any:
        """Its tokenizer treats all text as source, so targets need the mirror image."""
        return type(tokenizer)(
            langs=[tokenizer.tgt_lang, tokenizer.src_lang],
            src_vocab_file=tokenizer.tgt_vocab_file,
            tgt_vocab_file=tokenizer.src_vocab_file,
            merges_file=tokenizer.merges_file,
            do_lower_case=tokenizer.do_lower_case,
        )
