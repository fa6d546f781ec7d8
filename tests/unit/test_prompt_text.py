"""The quick checks that spare a sentence the slow patterns never change how it is masked."""

import random

from spanlane.normalize import prompt_text

LEADS = (
    "today is|now:|current date is:|local time:|the day is|it is|it is currently|id|user_id:|uuid=|id'=|(id is|"
    "order number|ticket #|tenant:|case no.|booking|invoice is|account|session|conversation|request|their name is|"
    "user_name=|guest's full name :|client|caller named|patient:|member is|employee|student|customer is called|"
    "talking to|speaking with|chatting to|you're helping|you are assisting|you are serving|on behalf of|"
    "signed in as|address them as|valid|and"
)
VALUES = (
    "Monday|May 4|4 May|9:30 pm|2026-01-04|abc|A-17|12345|\u0663\u0663\u0663|Ana Ruiz|\xe9mile|a@b.co|"
    "abcdefab-abcd-abcd-abcd-abcdefabcdef|0xabcdef|\t|\xa0|"
)
SPELLINGS = (str, str.upper, str.title, lambda text: text.translate({105: 0x131, 115: 0x17F, 107: 0x212A}))


def masked_by_every_pattern(sentence):
    sentence = prompt_text._GENERATED.sub("⟨⟩", " ".join(sentence.split()))
    for each in prompt_text._INTRODUCTIONS:
        sentence = each.pattern.sub(r"\1⟨⟩", sentence)
    return sentence


def test_a_sentence_is_masked_as_if_every_pattern_were_tried():
    rng, leads, values = random.Random(1), LEADS.split("|"), VALUES.split("|")
    phrases = [f"{spell(lead)} {value}" for lead in leads for value in values for spell in SPELLINGS]
    for sentence in phrases + [" ".join(rng.sample(phrases, 3)) for _ in range(1000)]:
        assert prompt_text.masked(sentence) == masked_by_every_pattern(sentence)
