"""How systems and settings are called in print."""

from knnmt_exp.report.sweeps import Line

SYSTEMS = {
    "nmt": "NMT",
    "finetuned": "Fine-tuned",
    "knn": "kNN-MT",
    "knn_finetuned": "kNN-MT (F)",
    "revised": "Revised keys",
}
ONLINE = {
    "nmt": "Pre-trained",
    "finetuned": "Online tuning",
    "kmeans": "kNN-KMeans-MT",
    "kok": "KoK",
}
SYMBOLS = {
    "knn.k": "k",
    "knn.lambda": "λ",
    "knn.temperature": "T",
    "reviser.alpha": "α",
    "mining.r": "r",
}
MEANINGS = {
    "knn.k": "neighbours",
    "knn.lambda": "the neighbours' share",
    "knn.temperature": "temperature",
    "reviser.alpha": "weight of the consistency loss",
    "mining.r": "% of mined keys kept",
}


def system_name(system: str, online: bool = False) -> str:
    return (SYSTEMS | ONLINE if online else SYSTEMS).get(system, f"kNN-MT, {system}")


def symbol(setting: str) -> str:
    return SYMBOLS.get(setting, setting)


def axis_title(setting: str) -> str:
    return f"{SYMBOLS[setting]} ({MEANINGS[setting]})" if setting in SYMBOLS else setting


def line_name(line: Line, online: bool = False) -> str:
    values = (f"{symbol(setting)}={value}" for setting, value in line.values)
    return ", ".join([system_name(line.system, online), *values])
