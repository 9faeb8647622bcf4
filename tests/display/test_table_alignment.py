"""A column of numbers is aligned to the right, also where a word comes first."""

from inspector.display.result import Section, section_text


def test_a_word_among_numbers():
    rows = [{"dB": "exact", "op": "input"}, {"dB": 2.5, "op": "ADD"}]
    assert section_text(Section("Nodes", rows=rows)).splitlines()[1:] == [
        "     dB  op",
        "  exact  input",
        "    2.5  ADD",
    ]
