from body import run


def test_blank_text_has_no_words():
    assert run(text=" \n") == {"words": 0}
