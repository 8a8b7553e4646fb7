"""Who sells a model. Ids are the price list's, so that logs, bills and discounts agree."""

import re
from functools import lru_cache

LOCAL = "self-hosted"

_LABELS = {
    "anthropic": "Anthropic",
    "openai": "OpenAI",
    "google": "Google",
    "aws": "AWS Bedrock",
    "azure": "Azure",
    "openrouter": "OpenRouter",
    "cerebras": "Cerebras",
    "cohere": "Cohere",
    "databricks": "Databricks",
    "deepseek": "DeepSeek",
    "fireworks": "Fireworks",
    "groq": "Groq",
    "minimax": "MiniMax",
    "mistral": "Mistral",
    "moonshotai": "Moonshot AI",
    "perplexity": "Perplexity",
    "together": "Together AI",
    "x-ai": "xAI",
    "zai": "Z.AI",
    LOCAL: "Self-hosted",
}
COMMON_PROVIDERS = tuple(_LABELS)

# Platforms come before makers: "azure.ai.openai" and "vertex_ai-anthropic" are sold by the platform.
_SPELLINGS = {
    "aws": r".*(bedrock|amazon).*",
    "azure": r"(microsoft|az\.|azure).*",
    "google": r".*(google|vertex|gemini|gcp).*",
    "anthropic": r"anthropic.*",
    "openai": r"(text-completion-)?openai([._ ].*)?",
    "cohere": r"cohere.*",
    "fireworks": r"fireworks.*",
    "mistral": r"mistral.*|codestral",
    "moonshotai": r"moonshot.*",
    "together": r"together.*",
    "x-ai": r"x[-_. ]?ai",
    "zai": r"z[-_. ]?ai",
    LOCAL: r"ollama.*|(hosted_)?vllm|lm[-_ ]?studio|llama[-_.]?(cpp|file)|local",
}


@lru_cache(maxsize=1024)
def provider_id(spelling: str | None) -> str:
    """The id for a provider as a log or a person spells it; empty for none."""
    text = (spelling or "").strip().lower()
    return next((known for known, pattern in _SPELLINGS.items() if re.fullmatch(pattern, text)), text)


def provider_label(provider: str) -> str:
    return _LABELS.get(provider, provider or "Unknown provider")
