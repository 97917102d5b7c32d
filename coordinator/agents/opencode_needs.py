"""What opencode needs in a sandbox. It can use any provider, so its settings and arguments say whose keys it gets."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from coordinator.agents.user_settings import cloud, named_files, read_text, under
from coordinator.sandbox.home import UsersHome
from coordinator.sandbox.needs import Needs

DATA = ".local/share/opencode"
LAST_MODEL = ".local/state/opencode/model.json"
# With no model named, it takes the first of these whose key it finds.
USUAL_KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY")
KEYS = {"github-copilot": "GITHUB_TOKEN", "huggingface": "HF_TOKEN", "vercel": "AI_GATEWAY_API_KEY"}
CLOUDS = {"amazon-bedrock": "aws", "google-vertex": "google", "google-vertex-anthropic": "google", "azure": "azure"}
PROVIDER = re.compile(r'''(?:model"\s*:\s*"|(?:^| )(?:-m|--model)[ =])([\w-]+)/|"providerID"\s*:\s*"([\w-]+)"''')

NEEDS = Needs(
    reads=(".config/opencode/*", ".agents/skills", *under(".claude", "CLAUDE.md", "skills")),
    keeps=(f"{DATA}/storage/", ".cache/opencode/"),
    copies=(LAST_MODEL,),
    logins=under(DATA, "auth.json", "mcp-auth.json"),
    variables=("OPENCODE_API_KEY", "OPENCODE_CONFIG_CONTENT", "OPENROUTER_API_KEY", *USUAL_KEYS),
)


def by_settings(home: UsersHome, environment: Mapping[str, str], arguments: Sequence[str]) -> Needs:
    named = [Path(environment[name]) for name in ("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR") if environment.get(name)]
    folders = [home.path(".config/opencode"), *named]
    files = [folder / name for folder in folders for name in ("config.json", "opencode.json", "opencode.jsonc")]
    texts = [read_text(path) for path in (*files, *named, home.path(LAST_MODEL))]
    text = " ".join([*texts, environment.get("OPENCODE_CONFIG_CONTENT", ""), *arguments])
    needs = named_files(home, [*map(str, named), *re.findall(r"\{file:([^}\0]+)\}", text)])
    needs = needs.plus(Needs(variables=tuple(re.findall(r"\{env:(\w+)\}", text))))
    for provider in sorted({"".join(groups) for groups in PROVIDER.findall(text)}):
        # Such as TOGETHER_API_KEY for togetherai, and FIREWORKS_API_KEY for fireworks-ai.
        names = {provider, re.sub(r"(?<=\w\w)-?ai$|-coding.*", "", provider)}
        keys = [f"{name.upper().replace('-', '_')}_API_KEY" for name in sorted(names)]
        needs = needs.plus(Needs(variables=(KEYS[provider],) if provider in KEYS else tuple(keys)))
        if provider in CLOUDS:
            needs = needs.plus(cloud(CLOUDS[provider], environment))
    return needs
