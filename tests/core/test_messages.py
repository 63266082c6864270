import pickle

from fluesense.messages import _, joined, said, stored


def test_a_message_is_its_english_sentence_and_translates_its_values():
    message = _("{place}: {fault}", place="{o2}", fault=_("choose from {names}", names=joined("ab")))
    message = pickle.loads(pickle.dumps(message))
    assert message == "{o2}: choose from a, b"
    assert said(message, "zh") == "{o2}：可选：a、b"


def test_a_stored_message_keeps_its_own_words():
    message = pickle.loads(pickle.dumps(stored("no {reply}", "无{应答}", "link.no_reply")))
    assert (message, said(message, "zh"), message.key) == ("no {reply}", "无{应答}", "link.no_reply")
