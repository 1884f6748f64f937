"""The language rules: a correct draft stays as it is, and a wrong one is mended or caught."""

import string
from decimal import Decimal

import pytest
from babel.localedata import locale_identifiers
from babel.numbers import format_decimal
from hypothesis import given, settings
from hypothesis import strategies as st

from knnmt_exp.language.numbers import Comparison
from knnmt_exp.language.plurals import plural_forms
from knnmt_exp.language.rules import LanguagePair, rules_for
from tests.scripted import outcome

SOURCES = (
    "The parcel weighs $number kg.",
    "Do you want to delete $name?",
    "The shop closes at $hour pm.",
    "Name of the folder:",
    "The backup is ready!",
    "Open $name…",
)
# Model-written. $number is in the locale's form, and $hour24 counts from midnight.
DRAFTS = {
    "de": (
        "Das Paket wiegt $number kg.",
        "Möchten Sie $name löschen?",
        "Der Laden schließt um $hour24 Uhr.",
        "Name des Ordners:",
        "Die Sicherung ist fertig!",
        "$name öffnen…",
    ),
    "fr": (
        "Le colis pèse $number kg.",
        "Voulez-vous supprimer $name\u202f?",
        "Le magasin ferme à $hour24 h.",
        "Nom du dossier\u00a0:",
        "La sauvegarde est prête !",
        "Ouvrir $name…",
    ),
    "es": (
        "El paquete pesa $number kg.",
        "¿Quiere eliminar $name?",
        "La tienda cierra a las $hour p. m.",
        "Nombre de la carpeta:",
        "La copia de seguridad está lista.",
        "Abrir $name…",
    ),
    "tr": (
        "Paket $number kg ağırlığında.",
        "$name silinsin mi?",
        "Mağaza saat $hour24:00'da kapanır.",
        "Klasörün adı:",
        "Yedekleme hazır!",
        "$name aç…",
    ),
    "pl": (
        "Paczka waży $number kg.",
        "Czy chcesz usunąć $name?",
        "Sklep zamyka się o $hour24:00.",
        "Nazwa katalogu:",
        "Kopia zapasowa jest gotowa.",
        "Otwórz $name…",
    ),
    "ru": (
        "Посылка весит $number кг.",
        "Вы хотите удалить $name?",
        "Магазин закрывается в $hour вечера.",
        "Имя папки:",
        "Резервная копия готова!",
        "Открыть $name…",
    ),
    "uk": (
        "Посилка важить $number кілограма.",
        "Ви хочете вилучити $name?",
        "Крамниця зачиняється о $hour24:00.",
        "Назва теки:",
        "Резервна копія готова!",
        "Відкрити $name…",
    ),
    "el": (
        "Το δέμα ζυγίζει $number κιλά.",
        "Θέλετε να διαγράψετε το $name;",
        "Το κατάστημα κλείνει στις $hour μ.μ.",
        "Όνομα φακέλου:",
        "Το αντίγραφο είναι έτοιμο!",
        "Άνοιγμα $name…",
    ),
    "ar": (
        "يزن الطرد $number كغم.",
        "هل تريد حذف $name؟",
        "يغلق المتجر الساعة $hour مساءً.",
        "اسم المجلد:",
        "النسخة الاحتياطية جاهزة!",
        "افتح $name…",
    ),
    "fa": (
        "وزن بسته $number کیلوگرم است.",
        "آیا می‌خواهید $name را حذف کنید؟",
        "فروشگاه ساعت $hour24 بسته می‌شود.",
        "نام پوشه:",
        "نسخهٔ پشتیبان آماده است!",
        "باز کردن $name…",
    ),
    "he": (
        "החבילה שוקלת $number ק״ג.",
        "האם למחוק את $name?",
        "החנות נסגרת בשעה $hour24:00.",
        "שם התיקייה:",
        "הגיבוי מוכן!",
        "פתיחת $name…",
    ),
    "hi": (
        "पार्सल का वज़न $number किलोग्राम है।",
        "क्या आप $name मिटाना चाहते हैं?",
        "दुकान रात $hour बजे बंद होती है।",
        "फ़ोल्डर का नाम:",
        "बैकअप तैयार है!",
        "$name खोलें…",
    ),
    "th": (
        "พัสดุหนัก $number กิโลกรัม",
        "คุณต้องการลบ $name หรือไม่",
        "ร้านปิดเวลา $hour24.00 น.",
        "ชื่อโฟลเดอร์:",
        "การสำรองข้อมูลพร้อมแล้ว",
        "เปิด $name…",
    ),
    "zh": (
        "包裹重${number}千克。",
        "您要删除$name吗？",
        "商店晚上${hour}点关门。",
        "文件夹名称：",
        "备份已完成！",
        "打开$name…",
    ),
    "ja": (
        "小包の重さは${number}kgです。",
        "$nameを削除しますか。",
        "店は午後${hour}時に閉まります。",
        "フォルダーの名前:",
        "バックアップが完了しました。",
        "$nameを開く…",
    ),
    "ko": (
        "소포의 무게는 ${number}kg입니다.",
        "$name을(를) 삭제하시겠습니까?",
        "가게는 오후 ${hour}시에 문을 닫습니다.",
        "폴더 이름:",
        "백업이 준비되었습니다!",
        "$name 열기…",
    ),
}
OWN_DIGITS = {
    "ar": "٠١٢٣٤٥٦٧٨٩٫٬",
    "fa": "۰۱۲۳۴۵۶۷۸۹٫٬",
    "hi": "०१२३४५६७८९.,",
    "th": "๐๑๒๓๔๕๖๗๘๙.,",
}
NAMES = ["%s", "%(name)s", "{name}", "{{name}}", "<b>%1</b>", "notes.txt", "⟦1⟧", "https://a.org/b"]


def drafted(source, draft, tgt="de", **options):
    """The outcome when the model writes this draft, whatever it is shown."""
    return outcome(
        source, lambda _: draft.replace("⟦1⟧", "X1"), pairs=(), tgt=tgt, lacking="", **options
    )


def test_the_drafts_cover_enough_languages_and_scripts():
    assert len(DRAFTS) >= 15 and len({rules_for(code).script for code in DRAFTS}) >= 8


@pytest.mark.parametrize("language", DRAFTS)
@settings(max_examples=12)
@given(
    thousandths=st.integers(3_000, 9_999_999_999),
    places=st.integers(0, 3),
    hour=st.integers(6, 11),
    name=st.sampled_from(NAMES),
    in_own_digits=st.booleans(),
)
def test_a_correct_draft_passes_unchanged_and_unflagged(
    language, thousandths, places, hour, name, in_own_digits
):
    number = round(Decimal(thousandths) / 1000, places)
    digits = OWN_DIGITS.get(language) if in_own_digits else None
    own = str.maketrans("0123456789.,", digits) if digits else {}
    given_values = {
        "number": format_decimal(number, locale=language),
        "hour": hour,
        "hour24": hour + 12,
    }
    values = {key: str(value).translate(own) for key, value in given_values.items()}
    for source, draft in zip(SOURCES, DRAFTS[language], strict=True):
        source = string.Template(source).substitute(
            number=format_decimal(number, locale="en"), hour=hour, name=name
        )
        draft = string.Template(draft).substitute(values, name=name)
        assert drafted(source, draft, language) == (draft, "model", "")
        assert outcome(source, pairs=[(source, draft)], tgt=language) == (draft, "memory", "")


@pytest.mark.parametrize("language", DRAFTS)
def test_a_changed_number_is_caught_in_every_language(language):
    weight, _, closing = (string.Template(t) for t in DRAFTS[language][:3])
    wrong = {
        "The parcel weighs 35 kg.": weight.substitute(number=53),
        "The shop closes at 9 pm.": closing.substitute(hour=8, hour24=20),
    }
    for source, draft in wrong.items():
        assert drafted(source, draft, language) == (source, "untranslated", "a number changed")


@pytest.mark.parametrize(
    ("tgt", "source", "draft", "expected"),
    [
        ("de", "The total is $1,250.50.", "Es sind $1,250,50.", "Es sind $1.250,50."),
        ("de", "It is 1.125 inches long.", "Es ist 1.125 Zoll lang.", "Es ist 1,125 Zoll lang."),
        ("de-CH", "It costs $1,250.50 now", "Es kostet $1.250,50", "Es kostet $1'250.50"),
        (
            "fr",
            "Add 2.5 mg for 1,200 fish",
            "Mettez 2.5 mg pour 1,200",
            "Mettez 2,5 mg pour 1\u202f200",
        ),
        ("de", "It closes at 9 pm.", "Es schließt um 9 Uhr.", "Es schließt um 21 Uhr."),
        ("de", "It starts at 3:30 PM.", "Es beginnt um 3:30 PM.", "Es beginnt um 15:30."),
        ("de", "It ends at 12 am.", "Es endet um 12 Uhr.", "Es endet um 0 Uhr."),
        ("de", "It is due on 12/25/2025.", "Fällig am 12/25/2025.", "Fällig am 25.12.2025."),
        ("de", "It ends on 1/31/25.", "Es endet am 1/31/25.", "Es endet am 31.01.25."),
        ("de", "Use .5 mg daily.", "Nimm täglich .5 mg.", "Nimm täglich 0,5 mg."),
        ("hi", "The file is ready.", "फ़ाइल तैयार है", "फ़ाइल तैयार है।"),
        ("zh", "Name:", "名称", "名称："),
        ("ar", "Is it ready?", "هل هو جاهز.", "هل هو جاهز؟"),
        ("el", "Is it ready?", "Είναι έτοιμο", "Είναι έτοιμο;"),
        ("fr", "Name:", "Nom.", "Nom\u00a0:"),
        ("tr", "Cancel", "iptal.", "İptal"),
        ("tr", "CANCEL ALL", "Hepsini iptal et", "HEPSİNİ İPTAL ET"),
        ("el", "OPEN ALL", "Άνοιγμα όλων", "ΑΝΟΙΓΜΑ ΟΛΩΝ"),
        ("ru", "&Open", "Открыть", "&Открыть"),
        ("ja", "&Open…", "開く…", "開く(&O)…"),
    ],
)
def test_a_draft_is_written_in_the_form_of_its_locale(tgt, source, draft, expected):
    text, origin, problem = drafted(source, draft, tgt)
    assert (text.replace("’", "'"), origin, problem) == (expected, "model", "")


@pytest.mark.parametrize(
    ("src", "tgt", "source", "draft"),
    [
        ("en", "de", "Version 2.125 needs Python 3.11.", "Version 2.125 braucht Python 3.11."),
        ("en", "de", "Take 2 tablets.", "Nehmen Sie zwei Tabletten."),
        ("en", "de", "It closes at 9 pm.", "Es schließt um 9 Uhr abends."),
        ("en", "de", "It is due on 2025-03-04.", "Es ist am 4. März 2025 fällig."),
        ("en-GB", "de", "It is due on 03/04/2025.", "Es ist am 03.04.2025 fällig."),
        ("en", "ja", "It is due on March 4.", "期限は3月4日です。"),
        ("en", "zh", "It has 10 million users.", "它有1000万用户。"),
        ("en", "tr", "It is 50% full.", "%50 dolu."),
        ("en", "fr", "March", "mars"),
        ("en", "es", "Done!", "Hecho."),
        ("en", "hi", "Watch it on YouTube.", "इसे यूट्यूब पर देखें।"),
        ("de", "en", "Es schließt um 21 Uhr.", "It closes at 9 pm."),
        ("de", "en", "Es wiegt 1.250,5 kg.", "It weighs 1,250.5 kg."),
        ("de", "en", "deutsche Fassung", "German version"),
        ("th", "en", "ไฟล์พร้อมแล้ว", "The file is ready."),
        ("en", "fr", "Walk 2 miles.", "Marchez 2 milles."),
        ("en", "fr", "It opens at 12 pm.", "Il ouvre à midi."),
        ("en", "de", "Open from 9 to 11 pm.", "Von 21 bis 23 Uhr offen."),
        ("en", "de", "Open from 9 to 5 pm.", "Von 9 bis 17 Uhr offen."),
        ("en", "de", "Valid until 12/31 only", "Nur bis 31.12. gültig"),
        ("en", "de", "It has 10k users.", "Es hat 10.000 Nutzer."),
        ("en", "de", "It has 2.5 billion users.", "Es hat 2,5 Mrd. Nutzer."),
        ("en", "de", "Wait 30 seconds or 2 days.", "Warte 30 Sek. oder 2 Tage."),
        ("en", "de", "Order number", "Bestell-Nr."),
        ("en", "ja", "It costs 15,000 yen.", "1万5000円です。"),
        ("en", "ar", "It has 2 files.", "يحتوي على ملفين."),
        ("de", "en", "Es hat 2 Mio. Nutzer.", "It has 2 million users."),
        ("en", "qaa", "It weighs 1,250.5 kg!", "ta fenu 1.250,5 kg"),  # an unknown language
    ],
)
def test_other_right_ways_to_say_it_pass_too(src, tgt, source, draft):
    assert drafted(source, draft, tgt, src=src) == (draft, "model", "")


@pytest.mark.parametrize(
    ("source", "draft", "reason"),
    [
        ("It closes at 9 pm.", "Es schließt um 9 Uhr morgens.", "number"),
        ("It opens at 9 am.", "Es öffnet um 21 Uhr.", "number"),
        ("Take 2 tablets.", "Nehmen Sie drei Tabletten.", "number"),
        ("Open from 9 to 5 pm.", "Von 21 bis 17 Uhr offen.", "number"),
        ("It opens at 9 am.", "Es öffnet um 9 Uhr abends.", "number"),
        ("It has 2 billion users.", "Es hat 2 Billionen Nutzer.", "number"),
        ("It has 2 million users.", "Es hat 2 Nutzer.", "number"),
        ("It ends on 12/31/2025.", "Es endet am 12./31/2025.", "number"),
        ("It ends on 03/04/2025.", "Es endet am 3. April 2025.", "number"),
        ("It is 6 feet tall.", "Es ist 6 Meter hoch.", "unit"),
        ("Wait 30 seconds.", "Warte 30 Minuten.", "unit"),
        ("Pay 20 USD.", "Zahle 20 EUR.", "unit"),
        ("Mix 5 mg and 10 ml.", "Mische 10 mg und 5 ml.", "unit"),
        ("Take 2 g.", "Nehmen Sie 2 Milligramm.", "unit"),
        ("It is 3 inches long.", "Es ist 3 cm lang.", "unit"),
        ("The green door is locked at night.", "La porte verte est fermée la nuit.", "French"),
    ],
)
def test_a_draft_that_says_something_else_is_not_used(source, draft, reason):
    text, origin, problem = drafted(source, draft)
    assert (text, origin) == (source, "untranslated") and reason in problem


def test_a_date_that_could_be_read_either_way_is_flagged():
    text, _, problem = drafted("It is due on 03/04/2025.", "Es ist am 03/04/2025 fällig.")
    assert text == "Es ist am 04.03.2025 fällig." and "month first" in problem


def test_sentences_are_spaced_as_the_target_language_spaces_them():
    words = {"It is done.": "完成了。", "Go home.": "回家吧。"}
    there = outcome("It is done. Go home.", words.get, tgt="zh").text
    back = {chinese: english for english, chinese in words.items()}
    assert there == "完成了。回家吧。"
    assert outcome(there, back.get, src="zh", tgt="en").text == "It is done. Go home."


def test_each_plural_category_has_a_number_that_it_covers():
    assert plural_forms("ro") == {"one": 1, "few": 7, "other": 20}
    assert plural_forms("ru") == {"one": 1, "few": 22, "many": 7, "other": None}
    assert (plural_forms("ja"), plural_forms("qaa"), plural_forms("rw")) == ({"other": 7}, {}, {})


@pytest.mark.parametrize(
    "language", sorted({code.partition("_")[0] for code in locale_identifiers()})[::12]
)
def test_a_faithful_copy_of_the_numbers_is_no_fault_in_any_language(language):
    languages, text = LanguagePair.of("en", language), "Take 25 mille, 3 kg and 12 of 40%."
    assert Comparison(text, text, languages).differences() == (False, False)
