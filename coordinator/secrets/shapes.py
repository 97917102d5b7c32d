"""The shapes of vendors' tokens. Each has a fixed beginning, since guessing by randomness raises many false alarms."""

from typing import NamedTuple


class Shape(NamedTuple):
    what: str
    marks: str
    """Words, one of which every match holds. Looking for those is much quicker than trying the pattern."""
    pattern: str
    """If it has a group, only that is the secret."""
    is_certain: bool = True
    """If not, it is masked, but is no reason to send a change back."""


SHAPES = (
    Shape("a GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", r"gh[pousr]_[A-Za-z0-9]{36,255}"),
    Shape("a GitHub token", "github_pat_", r"github_pat_\w{60,255}"),
    Shape("a GitLab token", "glpat- glrt- gldt- glptt-", r"gl(?:pat|rt|dt|ptt)-[\w-]{20,255}"),
    Shape("an Anthropic key", "sk-ant-", r"sk-ant-[a-z]+\d\d-[\w-]{32,255}"),
    Shape("an OpenAI key", "sk-", r"sk-(?:(?:proj|svcacct|admin)-[\w-]{40,255}|[A-Za-z0-9]{32,255})"),
    Shape("an OpenRouter key", "sk-or-", r"sk-or-v1-[0-9a-f]{64}"),
    Shape("a Groq key", "gsk_", r"gsk_[A-Za-z0-9]{48,255}"),
    Shape("an xAI key", "xai-", r"xai-[A-Za-z0-9]{60,255}"),
    Shape("a Hugging Face token", "hf_", r"hf_[A-Za-z0-9]{34,40}\b"),
    Shape("an AWS key", "AKIA ASIA", r"A[KS]IA[A-Z0-9]{16}(?![\w+])"),
    Shape(
        "an AWS secret key",
        "secret_access_key SECRET_ACCESS_KEY ecretAccessKey",
        r"""(?i:secret_?access_?key)[\\"' ]{0,4}[=:,][\\"' ]{0,4}([A-Za-z0-9+/]{40})(?![\w+/])""",
    ),
    Shape("a Google key", "AIza", r"AIza[\w-]{35}(?![\w+])"),
    Shape("a Google token", "GOCSPX- ya29.", r"GOCSPX-[\w-]{28}|ya29\.[\w.-]{50,2000}"),
    Shape("an Azure key", "AccountKey=", r"AccountKey=([A-Za-z0-9+/]{86}==)"),
    Shape("a DigitalOcean token", "_v1_", r"do[opr]_v1_[0-9a-f]{64}"),
    Shape("a Slack token", "xox xapp-", r"(?:xox[abeprs]|xapp)-\d{1,15}-[A-Za-z0-9-]{20,255}"),
    Shape("a Slack webhook", "hooks.slack.com", r"hooks\.slack\.com/services/T\w+/B\w+/(\w{20,255})"),
    Shape("a Discord webhook", "/api/webhooks/", r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{60,255})"),
    Shape("a Stripe key", "k_live_ k_test_", r"[sr]k_(?:live|test)_[A-Za-z0-9]{24,255}"),
    Shape("a webhook's secret", "whsec_", r"whsec_[A-Za-z0-9+/]{32,255}"),
    Shape("a SendGrid key", "SG.", r"SG\.[\w-]{22}\.[\w-]{43}"),
    Shape("a Shopify token", "shpat_ shpss_ shpca_", r"shp(?:at|ss|ca)_[0-9a-f]{32}"),
    Shape("an npm token", "npm_", r"npm_[A-Za-z0-9]{36}\b"),
    Shape("a PyPI token", "pypi-AgE", r"pypi-AgE[\w-]{50,1000}"),
    Shape("a RubyGems key", "rubygems_", r"rubygems_[0-9a-f]{48}"),
    Shape("a Docker token", "dckr_pat_", r"dckr_pat_[\w-]{27,255}"),
    Shape("a Vault token", "hvs.", r"hvs\.[\w-]{80,1000}"),
    Shape("a Linear key", "lin_api_", r"lin_api_[A-Za-z0-9]{40}"),
    Shape("a Supabase key", "sbp_ sb_secret_", r"sbp_[0-9a-f]{40}|sb_secret_[\w-]{30,255}"),
    Shape("an age key", "AGE-SECRET-KEY-1", r"AGE-SECRET-KEY-1[A-Z0-9]{58}"),
    # Tests and manuals are full of made-up ones of these two.
    Shape("a signed token", ".eyJ", r"eyJ[\w-]{10,2000}\.eyJ[\w-]{10,4000}\.[\w-]{20,1000}", is_certain=False),
    Shape("a password", "://", r"""(?<=://)[\w.%+~-]{0,100}:(?![$<{*\[])([^\s/@"'\\]{3,255})@""", is_certain=False),
)
PLACEHOLDER = r"EXAMPLE|[xX]{8}|0{12}|(?i:your[_-]?(?:api|key|token|secret))"
"""What a manual puts where a token would be."""
