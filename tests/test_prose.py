"""Markdown, HTML and subtitles, with translations that are given."""

import io
import sys
import time

import lxml.html
import pytest
from markdown_it import MarkdownIt

from knnmt_exp.errors import UserError
from knnmt_exp.formats import STANDARD, Outcome, Reading, read_document
from tests.memories import saved

# Each "cat" is for translation, and each "dog" is not.
MARKDOWN = """---
title: dog
---

A cat {#dog}
=====

* A *cat* and `dog`, [a cat](dog.md "A cat") and <https://dog.example>.
    * [ ] The [cat][dog] has ![a cat](dog.png) and **a cat**.[^dog]

> [!NOTE]
> A cat\\
> and a cat <kbd>dog &amp; dog</kbd>

| cat | a cat |
|---|--:|
| cat \\| cat | `dog` |

```sh
dog --all
```

    dog

<div class="dog">
A cat <code>dog</code>
</div>

$$
dog
$$

[dog]: http://dog.example "dog"

[^dog]: A cat, \\*a cat\\*.
"""
HTML = """<!DOCTYPE html>
<html><head><title>A cat &amp; a cat</title><meta name="description" content="A cat">
<style>dog { }</style></head>
<BODY class=dog>
<p>A <b>cat</b>&nbsp;&lt;cat&gt; <code>dog</code><br/><a href="dog?a&amp;b" title="A cat">a cat</a>
<p translate="no">dog<p>A cat <span class="notranslate">dog <span>dog</span> dog</span> cat
<pre>
dog   dog
</pre><script>if (a<b) x = "<p>dog"</script><ul><li>cat<li translate=no>dog</ul>
<div><a href="dog"><img src=dog alt="A cat"></a></div><p>A cat <!-- dog --> {{ dog }}</p>
</BODY></html>
"""
SRT = """1
00:00:01,000 --> 00:00:03,000 dog
{\\an8}<font color="dog">A cat</font>

2
00:00:04,000 --> 00:00:05,000
- A cat?
- A <i>cat</i>.
"""
WEBVTT = """WEBVTT dog

NOTE dog

dog
00:01.000 --> 00:03.000 region:dog
<v dog>A cat &amp; a cat
"""
DOCUMENTS = {"a.md": MARKDOWN, "a.html": HTML, "a.srt": SRT, "a.vtt": WEBVTT}


@pytest.fixture
def translate(tmp_path, monkeypatch):
    """Returns the segments' texts, the written file and the outcomes. The name - is a pipe."""

    def translated(name, text, rule):
        raw = text if isinstance(text, bytes) else text.encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(raw)))
        path = STANDARD if name == "-" else saved(tmp_path / name, raw)
        document = read_document(path, Reading("en", "de"))
        texts = [segment.text for segment in document.segments]
        content, outcomes = document.filled([Outcome(rule(text), "model") for text in texts])
        return texts, content.decode(), outcomes

    return translated


def animals(text):
    return text.replace("cat", "Katze").replace("dog", "Hund")


@pytest.mark.parametrize("name", DOCUMENTS)
@pytest.mark.parametrize("arrives_as", ["its name", "-", "a.txt"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_only_a_document_s_text_changes_however_it_arrives(translate, name, arrives_as, line_end):
    text = DOCUMENTS[name].replace("\n", line_end)
    written = translate(name if arrives_as == "its name" else arrives_as, text, animals)[1]
    assert written == text.replace("cat", "Katze")


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "a.md",
            "> 1. If the lamp is\n>    red, stop.\n",
            "> 1. Bei Rot musst du sofort halten.\n",
        ),
        (
            "a.html",
            "<p>\n\tIf the lamp is\n\tred, stop.\n</p>",
            "<p>\n\tBei Rot musst du sofort halten.\n</p>",
        ),
        (
            "-",
            "7\n00:00:01,000 --> 00:00:02,000\nIf the lamp is\nred, stop.\n",
            "7\n00:00:01,000 --> 00:00:02,000\nBei Rot musst du\nsofort halten.\n",
        ),
    ],
)
def test_wrapped_lines_are_one_segment(translate, name, text, expected):
    segments, written, _ = translate(name, text, lambda _: "Bei Rot musst du sofort halten.")
    assert (segments, written) == (["If the lamp is red, stop."], expected)


@pytest.mark.parametrize("name", ["a.md", "a.html"])
@pytest.mark.parametrize(
    "translation", ["1. Mai", "# 1", "- a", "> a", "a *b* [c](d) `e`", "a <b> & c", "a | b", "---"]
)
def test_a_translation_does_not_become_markup(translate, name, translation):
    source = "text\n\n| text |\n|---|\n" if name == "a.md" else '<p title="text">text</p>'
    written = translate(name, source, lambda _: translation)[1]
    page = MarkdownIt("commonmark").enable("table").render(written) if name == "a.md" else written
    leaves = [e for e in lxml.html.fromstring(page).iter() if not len(e)]
    assert {(e.tag in ("p", "th"), e.text, e.get("title", translation)) for e in leaves} == {
        (True, translation, translation)
    }


def test_links_and_emphasis_survive_a_model_s_spacing(translate):
    text = "See *this* and [notes].\n\n[notes]: /a\n"
    written = translate("a.md", text, lambda _: "Siehe⟦1⟧ dies ⟦2⟧und ⟦3⟧ Notizen ⟦4⟧.")[1]
    assert MarkdownIt().render(written) == (
        '<p>Siehe <em>dies</em> und <a href="/a">Notizen</a>.</p>\n'
    )


@pytest.mark.parametrize(("name", "text"), [("a.md", "a *b* c"), ("a.html", "a <b>b</b> c")])
@pytest.mark.parametrize("translation", ["x ⟦2⟧y⟦1⟧ z", "x ⟦1⟧y z"])
def test_a_paragraph_whose_tags_are_damaged_keeps_its_source(translate, name, text, translation):
    _, written, (outcome,) = translate(name, text, lambda _: translation)
    assert (written, outcome.origin) == (text, "untranslated")


@pytest.mark.parametrize("rest", ["<![ dog>", "<!-- dog", '<a title="dog', "<![CDATA[dog"])
def test_malformed_html_is_read_as_a_browser_reads_it(translate, rest):
    assert translate("a.html", f"<p>cat</p>{rest}", animals)[1] == f"<p>Katze</p>{rest}"


def test_a_page_declares_its_new_language_and_encoding(translate):
    page = '<html lang="{}"><meta charset="{}"><p>café {}'.format
    written = translate("a.html", page("en", "iso-8859-1", "cat").encode("latin-1"), animals)[1]
    assert written == page("de", "utf-8", "Katze")


@pytest.mark.parametrize(
    "text",
    [
        "Read the [guide](https://example.org/a_b) first.\nThe [notes][n] say *more*.\n",
        "# of items\nTotal\n",
        "<b>Bold</b> text\nerror: no file\nwarning: no disk\n",
        "1\n2\n- a list\n- of two\n",
        "A line of a corpus.\n" * 99 + "## of pages\n\\begin{x} starts it\n",
        "Set x=1 first.\nThen --> go.\n",
    ],
)
def test_lines_with_only_inline_markup_are_plain_text(translate, text):
    assert translate("-", text, str)[0] == text.splitlines()


@pytest.mark.parametrize("name", ["-", "a.txt", "a.unknown"])
@pytest.mark.parametrize(
    "text",
    [
        "# Texts\n\nen:\n  title: Hello\n",
        "# Texts\n\napp.title=Hello\napp.exit = Leave now\n",
        '/* a */\n"a" = "Hello";\n',
        '{"text": "Hello"}\n{"text": "Bye"}\n',
        "<book>\n  <para>Hello</para>\n</book>\n",
        '<?xml version="1.0"?>\n<a>Hello</a>',
        "\\documentclass{article}\nHello\n",
        "Title\n=====\n\n.. code-block:: sh\n\n   make\n",
        "[Script Info]\nTitle: Hello\n",
    ],
)
def test_other_structured_text_is_refused_however_it_arrives(translate, name, text):
    with pytest.raises(UserError) as refusal:
        translate(name, text, str)
    assert "pipe" not in str(refusal.value)


@pytest.mark.parametrize("name", DOCUMENTS)
def test_time_is_linear_in_a_document_s_length(translate, name):
    def seconds(copies):
        started = time.process_time()
        translate(name, f"{DOCUMENTS[name]}\n" * copies, animals)
        return time.process_time() - started

    assert seconds(200) < 30 * seconds(20) + 0.1


@pytest.mark.parametrize(
    "page",
    [
        "<p>A cat <%= dog %></p>",
        "<% if dog > 1 && a <b %>\n<p>A cat</p>\n<% end # dog %>",
        "<p>A cat <%-- dog <%= dog %> dog --%> cat</p>",
        '<p>A cat <?php echo $dog->dog("<b>dog</b>"); ?> and <?= $a->dog ?> cat</p>',
        '<a href="<%= dog("a", title="dog") %>" title="A cat" <?php $a->dog ?>>A cat</a>',
        '<img alt="dog <%= dog %>" title=<%=dog%>><<%= dog %>>A cat</<%= dog %>>',
        "<script<%= dog %>>dog</script><p>A cat</p><?php $a->dog;\n// dog",
    ],
)
def test_a_server_s_template_code_stays(translate, page):
    assert translate("a.html", page, animals)[1] == page.replace("cat", "Katze")
