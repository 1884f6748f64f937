"""The parts of a text that are not for translation: finding, comparing and hiding them."""
