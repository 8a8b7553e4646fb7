import pytest

from budgetui.catalog.names import Kind, display_name, kind_of, model_key, provider_of, snapshot_of


def pairs(text):
    return [line.split() for line in text.strip().splitlines()]


ALIASES = """
gpt-4o gpt-4o-2024-08-06
gpt-4o-2024-08-06 gpt-4o
gpt-4o-2024-08-06 openai/gpt-4o-20240806
gpt-4 gpt-4-0613
gpt-4-turbo-preview gpt-4-0125-preview
gpt-35-turbo gpt-3.5-turbo-0125
azure/gpt-4.1-mini gpt-4.1-mini-2025-04-14
gpt-5.6 gpt-5.6-sol
gpt-5.6 openai/gpt-5.6-sol-20260709
gpt-5-chat-latest gpt-5-chat
openai.gpt-oss-120b-1:0 openai/gpt-oss-120b
text-embedding-ada-002 text-embedding-ada-002-v2
claude-3-opus-latest claude-3-opus-20240229
claude-sonnet-4-0 claude-sonnet-4-20250514
claude-sonnet-4-5[1m] claude-sonnet-4-5-20250929
claude-sonnet-4-5@20250929 claude-sonnet-4-5-20250929
claude-3-5-sonnet-v2@20241022 claude-3-5-sonnet-20241022
vertex_ai/claude-opus-4-8@default claude-opus-4-8
anthropic/claude-sonnet-4.5 anthropic/claude-4.5-sonnet-20250929
openrouter/anthropic/claude-3.7-sonnet:thinking claude-3-7-sonnet-20250219
us.anthropic.claude-opus-4-8 claude-opus-4-8
global.anthropic.claude-opus-4-6-v1 claude-opus-4-6
bedrock/converse/eu.anthropic.claude-3-5-sonnet-20241022-v2:0 claude-3-5-sonnet-20241022
arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-sonnet-4-20250514-v1:0 claude-sonnet-4
databricks-claude-sonnet-4-5 claude-sonnet-4-5-20250929
us.amazon.nova-pro-v1:0 amazon.nova-pro-v1:0
us.meta.llama3-3-70b-instruct-v1:0 meta-llama/Llama-3.3-70B-Instruct
us.deepseek.r1-v1:0 deepseek-r1
gemini-2.0-flash gemini-2.0-flash-001
gemini-2.5-pro models/gemini-2.5-pro
google/gemini-flash-1.5 gemini-1.5-flash-002
projects/p/locations/us/publishers/google/models/gemini-2.5-flash gemini-2.5-flash
gemini-2.5-flash-preview gemini-2.5-flash-preview-09-2025
gemini-flash-latest gemini-3.8-flash
sonnet claude-sonnet-4-6
mistral-large-latest mistral-large-2411
command-r-plus command-r-plus-08-2024
grok-4 grok-4-0709
llama3.3-70b llama-3.3-70b
accounts/fireworks/models/llama-v3p1-8b-instruct meta-llama/Meta-Llama-3.1-8B-Instruct
llama3 llama3:latest
HuggingFaceTB/SmolLM2-135M-Instruct HuggingFaceTB/SmolLM2-135M-Instruct@main
zai-glm-4.7 z-ai/glm-4.7
"""

SUBSTITUTES = """
gpt-4o gpt-4o-mini
gpt-4o gpt-4o-mini-2024-07-18
gpt-4 gpt-4o
gpt-4 gpt-4-32k
gpt-4 gpt-4-turbo-2024-04-09
gpt-4 gpt-4-1106-preview
gpt-4 gpt-4.1
gpt-4o chatgpt-4o-latest
gpt-4o-2024-08-06 gpt-4o-2024-05-13
gpt-3.5-turbo-0613 gpt-3.5-turbo-0125
gpt-4-1106-preview gpt-4-0125-preview
gpt-5 gpt-5-chat-latest
gpt-5.1 gpt-5.10
gpt-5.6 gpt-5.6-luna
gpt-5.2-image gpt-5-image-2
o1 o1-preview
davinci davinci-002
o3 o3-mini
gpt-4o-mini ft:gpt-4o-mini-2024-07-18:acme::A1
gpt-4o-mini gpt-4o-mini-2024-07-18.ft-0a1b
ft:gpt-4o-mini-2024-07-18:acme::A1 ft:gpt-4o-mini-2024-07-18:acme::B2
claude-opus-4-8 claude-opus-4-80
claude-opus-4 claude-opus-4-1-20250805
claude-opus-4-5 claude-opus-5-4
claude-opus-4-5 claude-sonnet-4-5
claude-fable-5 claude-fable-5-1
claude-3-5-sonnet@20240620 claude-3-5-sonnet-v2@20241022
anthropic.claude-v2 anthropic.claude-v2:1
anthropic.claude-3-5-sonnet-20240620-v1:0 anthropic.claude-3-5-sonnet-20241022-v2:0
amazon.titan-embed-text-v1 amazon.titan-embed-text-v2:0
opus claude-sonnet-4-6
gemini-1.5-pro-001 gemini-1.5-pro-002
gemini-2.5-flash gemini-2.5-flash-lite
gemini-flash-latest gemini-3.5-flash-lite
gemini-2.5-pro-preview-03-25 models/gemini-2.5-pro
gemini-2.5-pro-preview-03-25 gemini-2.5-pro-preview-05-06
deepseek-reasoner deepseek-v4-flash
deepseek-v3 deepseek-v3.1
deepseek-v2 deepseek-v3
deepseek-r1 deepseek-r1-distill-llama-70b
mistral-large-2407 mistral-large-2411
qwen3-1.7b qwen3.1-7b
qwen3:0.6b qwen3:8b
llama-3.1-8b llama-3.1-70b
llama-3.1-8b llama-3.1-8b-instruct
acme/llama-3-8b meta-llama/llama-3-8b
team-default gpt-4o
モデル甲 モデル乙
team-a/ team-b/
"""


@pytest.mark.parametrize(("requested", "served"), pairs(ALIASES))
def test_one_model_under_two_names(requested, served):
    assert kind_of(requested, served) is Kind.ALIAS


@pytest.mark.parametrize(("one", "other"), pairs(SUBSTITUTES))
def test_different_models_are_never_aliases(one, other):
    assert kind_of(one, other) is kind_of(other, one) is Kind.SUBSTITUTED


def test_case_padding_and_the_long_window_mark_make_no_difference():
    assert kind_of(" Claude-Opus-4-8[1M] ", "claude-opus-4-8") is Kind.SAME


@pytest.mark.parametrize("names", [(None, "gpt-4o"), ("gpt-4o", None), (" ", "gpt-4o")])
def test_one_name_is_unverified(names):
    assert kind_of(*names) is Kind.UNVERIFIED


def test_a_team_alias_stands_for_its_model_and_no_other():
    aliases = {"prod": "chat", "chat": "gpt-4o"}
    assert kind_of("PROD", "gpt-4o-2024-08-06", aliases) is Kind.ALIAS
    assert kind_of("prod", "gpt-4o-mini", aliases) is Kind.SUBSTITUTED


@pytest.mark.parametrize(
    ("name", "logged", "provider"),
    [
        ("claude-opus-4-8", None, "anthropic"),
        ("o3-mini", None, "openai"),
        ("us.anthropic.claude-opus-4-8", None, "aws"),
        ("claude-sonnet-4-5@20250929", None, "google"),
        ("azure/gpt-4o", None, "azure"),
        ("openrouter/openai/gpt-4o", None, "openrouter"),
        ("gpt-4o", "azure.ai.openai", "azure"),
        ("claude-opus-4-8", "vertex_ai-anthropic_models", "google"),
        ("acme-7", None, ""),
    ],
)
def test_provider(name, logged, provider):
    assert provider_of(name, logged) == provider


def test_a_bills_display_name_meets_the_api_name():
    assert model_key("Claude Opus 4.6") == model_key("claude-opus-4-6-20260205")
    assert model_key("Claude Haiku 3.5") == model_key("claude-3-5-haiku-20241022")
    assert display_name("us.anthropic.claude-opus-4-6-v1") == "Claude Opus 4.6"
    assert display_name("gpt-4o-2024-08-06") == "gpt-4o"


def test_snapshots():
    names = ["gpt-4o-2024-08-06", "gemini-2.0-flash-001", "claude-3-opus-latest", "llama3-8b-8192"]
    assert [snapshot_of(name) for name in names] == ["2024-08-06", "001", None, None]
