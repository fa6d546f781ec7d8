"""The endings of names that announce a secret. The patterns suit both RE2 and `re`."""

import re

_JOIN = "[_. -]?"
_VARIANT = "(?:[_-]?(?i:[0-9]{1,2}|prod|dev|live|test|staging|value|string|base|data|confirmation|b64))?"
_KEYS = "api|access|secret|private|account|admin|subscription|license|signing|encryption|master|client|auth"
_TOKENS = "access|refresh|auth|api|session|security|bearer|bot"
_VENDORS = "openai|anthropic|azure|aws|cohere|gemini|google|groq|mistral|stripe|sendgrid"
_OWN = "app|application|service|shared|generated|new|your|my"

CERTAIN = (
    f"(?:(?i:pass(?:word|wd|phrase)|pwd|secret|(?:{_KEYS}){_JOIN}key|(?:{_TOKENS}){_JOIN}token|"
    f"(?:db|smtp|mail|user|admin|root|redis|ssh|ftp|proxy|store|key)[_.-]?(?:pass|pw))|_PASS|_PW|密码|密钥){_VARIANT}"
)
"""Whatever is given under such a name is a secret, unless it plainly stands for one."""

POSSIBLE = (
    f"(?:(?i:token|authorization|auth|cookie|credentials?|pass|(?:{_VENDORS}|{_OWN})[_ -]?key)|_KEY|_PAT){_VARIANT}"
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
