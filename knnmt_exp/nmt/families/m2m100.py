"""M2M100, which NLLB shares."""

from knnmt_exp.nmt.families.bart_like import BartLike


class M2M100(BartLike):
    model_type, title = "m2m_100", "M2M100 and NLLB"
    pre_norm = True
