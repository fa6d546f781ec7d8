"""The starts by which issuers mark their tokens, each with the least that must follow it."""

ISSUED = "|".join(
    (
        r"sk-[A-Za-z0-9_-]{16}",  # OpenAI, Anthropic, Langfuse and many that copy them
        r"[sr]k_(?:live|test)_[A-Za-z0-9]{16}",
        r"(?:gh[pousr]|hf|gsk|npm|r8|whsec|pcsk|sl[iva]|shpat|shpss|dop_v1|sbp|glsa|ntn|lin_api)_[A-Za-z0-9_]{30}",
        r"(?:github_pat|lsv2_[a-z]{2}|pylf_v\d|sb_secret|dckr_pat)_[A-Za-z0-9_]{20}",
        r"(?:glpat|xai|pplx|tvly|nvapi|xapp|xox[abeprs]|pypi|GOCSPX|AGE-SECRET-KEY)-[A-Za-z0-9_-]{18}",
        r"(?:do[or]_v1|dckr_oat|pscale_(?:pw|tkn|oauth)|rubygems|sntry[su]|tgp_v1|figd|glc|nfp|ph[xs]|sq[uap]|vc[pk]|"
        r"cf(?:at|ut|k))_[A-Za-z0-9_-]{30}",
        r"(?:gl(?:dt|rt|rtr|ft|cbt|ptt|oas|soat|agent)|xkeysib|llx|sq0(?:atp|csp)|BBDC|HRKU|NRAK|PMAK|SWMTKN)-"
        r"[A-Za-z0-9_-]{18}",
        r"(?:ATATT3|ATBB|ops_eyJ|dp\.(?:pt|ct|sa|scim|st(?:\.[a-z0-9_-]{2,35})?)\.)[A-Za-z0-9_-]{30}",
        r"AIza[A-Za-z0-9_-]{35}|dapi[0-9a-f]{32}|hv[sb]\.[A-Za-z0-9_-]{24}",
    )
)
