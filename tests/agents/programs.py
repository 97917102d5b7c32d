"""Points each real program at the scripted model, in a scratch home, with as few retries as its settings allow."""

import json

KEY = "not-a-real-key"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def claude(home, url):
    off = ("DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC")
    # A token stands for a subscription, which is what has usage limits.
    login = {"ANTHROPIC_BASE_URL": url, "CLAUDE_CODE_OAUTH_TOKEN": KEY}
    return login | dict.fromkeys(off, "1") | {"CLAUDE_CODE_MAX_RETRIES": "1"}


def codex(home, url):
    settings = f"""
        model_provider = "scripted"
        check_for_update_on_startup = false
        analytics.enabled = false
        feedback.enabled = false
        features = {{ plugins = false, apps = false }}

        [model_providers.scripted]
        name = "scripted"
        base_url = "{url}/v1"
        env_key = "SCRIPTED_KEY"
        wire_api = "responses"
        request_max_retries = 0
        stream_max_retries = 1
    """
    write(home / ".codex" / "config.toml", settings.rstrip(" "))
    return {"SCRIPTED_KEY": KEY}


def gemini(home, url):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 2},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        # A named model spares the script the router's questions.
        "model": {"name": "gemini-2.5-pro"},
    }
    write(home / ".gemini" / "settings.json", json.dumps(settings))
    return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY}


def opencode(home, url):
    settings = {
        "model": "anthropic/claude-sonnet-4-5",
        "provider": {"anthropic": {"options": {"baseURL": f"{url}/v1", "apiKey": KEY}}},
    }
    write(home / ".config" / "opencode" / "opencode.json", json.dumps(settings))
    off = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    return {f"OPENCODE_DISABLE_{name}": "1" for name in off}


CONFIGURE = {"claude": claude, "codex": codex, "gemini": gemini, "opencode": opencode, "opencode2": opencode}
