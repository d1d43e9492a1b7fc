"""Each promised encoding gives the text back, however short the file or odd its characters."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bsync import BsyncError
from bsync.reading.textfiles import read_text

WIDE = ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
SHORT = ["é", "café", "“hi”", "a\xa0=\xa01\n", "a,b\nné,1\n", 'x = "Größe – 5 €"\n', "%$#@ é\n", ""]


def read(folder, raw):
    (folder / "file").write_bytes(raw)
    return read_text(folder / "file", 10**6)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig"])
@pytest.mark.parametrize("text", SHORT)
def test_short_files(tmp_path, text, encoding):
    assert read(tmp_path, text.encode(encoding)) == text


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.text("aZ09 ,\néñÄß°±µ½×–“”€→中文я😀", max_size=30), st.sampled_from(["utf-8"] * 6 + WIDE))
def test_unicode_is_never_taken_for_another_encoding(tmp_path_factory, cells, encoding):
    text = f"rep,round,agent\n{cells}"
    assert read(tmp_path_factory.getbasetemp(), text.encode(encoding)) == text


@pytest.mark.parametrize(("text", "encoding"), [("a,b\n1,x\0\n", "utf-8"), ("问题答案", "utf-16")])
def test_zero_bytes_do_not_decide_the_encoding(tmp_path, text, encoding):
    assert read(tmp_path, text.encode(encoding)) == text


def test_the_byte_order_of_a_file_with_no_mark(tmp_path):
    text = "rep,round,agent\n9文°€Ä→Ä, я½"
    assert read(tmp_path, text.encode("utf-16-le")) == text
    assert read(tmp_path, text.encode("utf-16-be")) == text


@pytest.mark.parametrize("text", ["MZ,é", "CAFÉ’s é", "a,b\n1,é\n\x1a", "# coding: utf-8\né\n"])
def test_windows_files_that_look_like_something_else(tmp_path, text):
    assert read(tmp_path, text.encode("cp1252")) == text


@pytest.mark.parametrize("raw", ["Привет\n".encode("cp1251"), "José, Zoë".encode()[:-1]])
def test_windows_1252_is_never_assumed_in_silence(tmp_path, capsys, raw):
    read(tmp_path, "José".encode())
    assert not capsys.readouterr().err
    read(tmp_path, raw)
    read(tmp_path, raw)
    assert capsys.readouterr().err.count("is read as Windows-1252") == 1


def test_one_accent_late_in_a_long_windows_file(tmp_path):
    text = "a,b\n1,2\n" * 20_000 + "é\n"
    assert read(tmp_path, text.replace("\n", "\r\n").encode("cp1252")) == text


@pytest.mark.parametrize("raw", [bytes(range(256)), b"\x89PNG\r\n\x1a\n" + bytes(56), b"\x81\x8d"])
def test_what_is_not_text_is_refused(tmp_path, raw):
    with pytest.raises(BsyncError, match="not text"):
        read(tmp_path, raw)
