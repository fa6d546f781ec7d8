"""The endings of names that announce a secret. The patterns suit both RE2 and `re`."""

import json
import re


def _foreign(words: str) -> str:
    """A pattern for these words in small letters, with a capital and in capitals, and as JSON escapes them."""
    forms = sorted({form for word in words.split() for form in (word, word.title(), word.upper())})
    return "|".join([*forms, *(json.dumps(form)[1:-1].replace("\\", r"\\{1,16}") for form in forms)])


_JOIN = "[_. -]?"
_VARIANT = "(?:[_-]?(?i:[0-9]{1,2}|prod|dev|live|test|staging|value|string|base|data|confirmation|b64))?"
_KEYS = (
    "api|access|secret|private|account|admin|subscription|license|signing|encryption|master|client|auth|"
    "unseal|recovery|pre-?shared"
)
_TOKENS = "access|refresh|auth|api|session|security|bearer|bot"
_VENDORS = "openai|anthropic|azure|aws|cohere|gemini|google|groq|mistral|stripe|sendgrid"
_OWN = "app|application|service|shared|generated|new|your|my"
_TRANSLATED = "(?i:passwort|kennwort|wachtwoord|mot de passe)|" + _foreign(
    "contraseña hasło lösenord пароль 密码 密碼 密钥 パスワード 비밀번호"
)

CERTAIN = (
    f"(?:(?i:pass(?:word|wd|phrase)|pwd|pswd|secret|(?:{_KEYS}){_JOIN}key|(?:{_TOKENS}){_JOIN}token|"
    f"(?:db|smtp|mail|user|admin|root|redis|ssh|ftp|proxy|store|key)[_.-]?(?:pass|pw))|_PASS|_PW|"
    f"{_TRANSLATED}){_VARIANT}"
)
"""Whatever is given under such a name is a secret, unless it plainly stands for one."""

POSSIBLE = (
    f"(?:(?i:token|authorization|auth|cookie|credentials?|pass|psk|senha|securestring|"
    f"(?:{_VENDORS}|{_OWN})[_ -]?key)|_KEY|_PAT){_VARIANT}"
)
"""These have ordinary meanings too, so the value must look generated."""

ANY = f"(?:{CERTAIN}|{POSSIBLE})"

is_certain = re.compile(f"{CERTAIN}$".encode()).search
ends_in_any = re.compile(f"{ANY}$".encode()).search
is_harmless = re.compile(
    rb"(?i)(?:(?:page|next|prev|previous|continuation|pagination|paging|cursor|sync|resume|idempotency|cancellation)"
    rb"[_. -]?token|(?:public|publishable|cache|idempotency|partition|primary|foreign|sort|object|s3|gpg)_key"
    rb"|(?:prior|pre)[_ -]?authorization|(?:com|by|sur|boarding[_ -]?)pass|oldpwd|nopasswd)$"
).search
