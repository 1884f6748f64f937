"""The same pairs, written in each format that a memory comes in."""

import csv
import io
import json
from xml.sax.saxutils import escape

import openpyxl
from translate.storage.mo import mofile

HALF_DONE = (
    "<trans-unit><source>One. A file.</source><seg-source>"
    '<mrk mtype="seg" mid="1">One.</mrk> <mrk mtype="seg" mid="2">A file.</mrk></seg-source>'
    '<target><mrk mtype="seg" mid="1">Eins.</mrk> <mrk mtype="seg" mid="2"/></target></trans-unit>'
)


def table(pairs, separator=",", header=("en", "de")):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([*([header] if header else []), *pairs])
    return text.getvalue()


def json_lines(pairs):
    records = ({"id": 1, "translation": {"de": de, "en": en}} for en, de in pairs)
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def tmx_of(units, doctype=""):
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>\n{doctype}<tmx version="1.4">'
        f'<header srclang="en-US"/><body>\n{units}</body></tmx>\n'
    )


def tmx_unit(**segments):
    variants = (
        f'<tuv xml:lang="{tag.replace("_", "-")}"><seg>{text}</seg></tuv>'
        for tag, text in segments.items()
    )
    return f"<tu>{''.join(variants)}</tu>\n"


def tmx(pairs):
    return tmx_of("".join(tmx_unit(DE=escape(de), en_US=escape(en)) for en, de in pairs))


def xliff_of(units, target="de-DE"):
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">'
        f'<file original="a" datatype="plaintext" source-language="en" target-language="{target}">'
        f"<body>\n{units}</body></file></xliff>\n"
    )


def xliff2_of(units):
    return (
        '<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" '
        f'trgLang="de"><file id="f">\n{units}</file></xliff>\n'
    )


def _sides(pairs):
    return [f"<source>{escape(en)}</source><target>{escape(de)}</target>" for en, de in pairs]


def xliff(pairs):
    return xliff_of("".join(f"<trans-unit>{sides}</trans-unit>\n" for sides in _sides(pairs)))


def xliff2(pairs):
    return xliff2_of("".join(f"<unit><segment>{each}</segment></unit>\n" for each in _sides(pairs)))


def po_of(entries, language="de"):
    return (
        'msgid ""\nmsgstr ""\n"Content-Type: text/plain; charset=UTF-8\\n"\n'
        f'"Language: {language}\\n"\n\n{entries}'
    )


def po(pairs):
    def quoted(text):
        return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n"))

    return po_of("".join(f"msgid {quoted(en)}\nmsgstr {quoted(de)}\n\n" for en, de in pairs))


def mo(pairs):
    catalog = mofile()
    for en, de in pairs:
        catalog.addsourceunit(en).target = de
    return bytes(catalog)


WRITERS = {
    "memory.csv": table,
    "semicolons.csv": lambda pairs: table(pairs, ";"),
    "memory.tsv": lambda pairs: table(pairs, "\t"),
    "memory.jsonl": json_lines,
    "memory.tmx": tmx,
    "memory.xliff": xliff,
    "second.xlf": xliff2,
    "memory.po": po,
}


def saved(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def qt_of(messages):
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n<!DOCTYPE TS>\n<TS version="2.1" language="de_DE">'
        f"<context><name>Main</name>\n{messages}</context></TS>\n"
    )


def trados_of(*segments):
    """Each is a source, a target and the attributes of its sdl:seg."""
    units = (
        f'<trans-unit id="u{n}"><source>{source}</source>'
        f'<seg-source><mrk mtype="seg" mid="{n}">{source}</mrk></seg-source>'
        f'<target><mrk mtype="seg" mid="{n}">{target}</mrk></target>'
        f'<sdl:seg-defs><sdl:seg id="{n}" {marks}/></sdl:seg-defs></trans-unit>\n'
        for n, (source, target, marks) in enumerate(segments, 1)
    )
    namespace = 'xmlns:sdl="http://sdl.com/FileTypes/SdlXliff/1.0"'
    return xliff_of("".join(units)).replace("<xliff ", f"<xliff {namespace} ")


RUSSIAN = (
    '"Plural-Forms: nplurals=3; plural=n%10==1 && n%100!=11 ? 0 : '
    'n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2;\\n"\n'
)


def saved_tree(folder, files):
    """Save each content under its relative path, and return the folder."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        saved(folder / name, content)
    return folder
