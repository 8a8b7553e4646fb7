"""A callback that fits and reports LiteLLM's calls."""

from dataclasses import replace
from typing import Any

import litellm
from litellm.integrations.custom_logger import CustomLogger

from budgetui.client.call import CallUnderWay, origin_of
from budgetui.client.limits import NO_LIMITS
from budgetui.client.litellm_attempts import Attempt
from budgetui.client.litellm_limits import Refusals, logged_tags
from budgetui.client.prompts import MESSAGES, RESPONSES, Keys
from budgetui.client.tagging import Tagged, current_tags, tagged
from budgetui.client.watch import ClientWatch
from budgetui.client.wire import never_failing
from budgetui.ledger.tags import CONVERSATION
from budgetui.readers.conversations import conversation_in
from budgetui.readers.fields import Json, json_object

_CHATS = {
    "acompletion": MESSAGES,
    "anthropic_messages": MESSAGES,
    "responses": RESPONSES,
    "aresponses": RESPONSES,
}
# These send the very dict that `log_pre_api_call` is shown. Others have signed or encoded theirs by then.
_SENT_AS_SHOWN = {"openai", "azure", "anthropic", *litellm.openai_compatible_providers}


class BudgetuiCallback(CustomLogger):  # type: ignore[misc]
    def __init__(self, watch: ClientWatch) -> None:
        super().__init__()
        # LiteLLM swallows what most hooks raise, so calls are refused apart from beginning them.
        self._watch, self.refusals = replace(watch, limits=NO_LIMITS), Refusals(watch)

    async def async_pre_call_deployment_hook(self, kwargs: Json, call_type: Any) -> Json:
        """Runs for each attempt, once the router has picked a model. `completion` does not come here."""
        attempt, changes = None, {}
        with never_failing("fit a request"):
            details, kind = kwargs["litellm_logging_obj"].model_call_details, getattr(call_type, "value", "")
            attempt = Attempt.of(details)
            # One kind of call may be served by another, and is then fitted already.
            if not attempt or attempt.is_sent or attempt.call_type == kind:
                call = await self._watch.off_the_loop(self._begin, kwargs, _CHATS.get(kind))
                attempt, changes = Attempt(self._watch, call, kind, details), call.changes
                # Bedrock's requests are signed, so markers cannot be added on their way out.
                if kind in ("acompletion", "anthropic_messages") and kwargs["model"].startswith("bedrock/"):
                    changes = changes | call.markers(kwargs | changes)
        await self.refusals.check_async(kwargs, attempt.call if attempt else None)
        if attempt:
            attempt.listen()
        return kwargs | changes

    def _begin(self, kwargs: Json, keys: Keys | None) -> CallUnderWay:
        model = kwargs.get("base_model") or (kwargs.get("model_info") or {}).get("base_model")
        with _in_conversation(kwargs):
            return self._watch.begin(model or kwargs.get("model"), kwargs if keys else None, keys or MESSAGES)

    def log_pre_api_call(self, model: str, messages: Any, kwargs: Json) -> None:
        """The only hook that `completion` runs. By now the request is in its provider's format."""
        with never_failing("fit a request"):
            attempt, kind = Attempt.of(kwargs), kwargs.get("call_type")
            if not attempt or (attempt.is_sent and kind == "completion"):
                is_chat = kind == "completion"
                with _in_conversation(kwargs["litellm_params"]):
                    call = (
                        self._begin_as_sent(model, messages, kwargs) if is_chat else self._watch.begin(model)
                    )
                attempt = Attempt(self._watch, call, kind, kwargs)
            attempt.note_sent(kwargs)
            attempt.listen()
            self.refusals.note(kwargs, attempt.call)

    def _begin_as_sent(self, model: str, messages: Any, kwargs: Json) -> CallUnderWay:
        body, provider = (
            kwargs["additional_args"].get("complete_input_dict"),
            kwargs.get("custom_llm_provider"),
        )
        if provider in _SENT_AS_SHOWN and isinstance(body, dict):
            call = self._watch.begin(
                model, body, MESSAGES if "messages" in body else RESPONSES, origin_of(messages)
            )
            body |= call.changes
            return call
        if self._watch.choose:
            self._watch.warn(f"LiteLLM lets a callback change {provider}'s requests only in acompletion.")
        return replace(self._watch, choose=None).begin(model, {"messages": messages})

    async def async_post_call_success_deployment_hook(
        self, request_data: Json, response: Any, call_type: Any
    ) -> None:
        """The proxy is about to write the caller's name for the model over the provider's, hiding drift."""
        with never_failing("record a call"):
            attempt = Attempt.of(getattr(request_data.get("litellm_logging_obj"), "model_call_details", {}))
            if attempt and isinstance(served := getattr(response, "model", None), str):
                attempt.served = served

    def log_success_event(self, kwargs: Json, response_obj: Any, start_time: Any, end_time: Any) -> None:
        with never_failing("record a call"):
            attempt = Attempt.of(kwargs) or Attempt(self._watch, self._watch.begin(None), None, kwargs)
            # A stream's chunks carry the name that was asked for, and keep the provider's aside.
            hidden = getattr(response_obj, "_hidden_params", None) or {}
            attempt.served = hidden.get("provider_response_model") or attempt.served
            attempt.end(kwargs["standard_logging_object"])

    def log_failure_event(self, kwargs: Json, response_obj: Any, start_time: Any, end_time: Any) -> None:
        """A reply that LiteLLM could not use, or that broke off, is billed all the same."""
        if attempt := Attempt.of(kwargs):
            attempt.end()

    async def async_log_success_event(
        self, kwargs: Json, response_obj: Any, start_time: Any, end_time: Any
    ) -> None:
        self.log_success_event(kwargs, response_obj, start_time, end_time)

    async def async_log_failure_event(
        self, kwargs: Json, response_obj: Any, start_time: Any, end_time: Any
    ) -> None:
        self.log_failure_event(kwargs, response_obj, start_time, end_time)


def _in_conversation(request: Json) -> Tagged:
    """A caller of the proxy cannot use `tagged`. It names its conversation in metadata, or as a session."""
    kept = (
        json_object(request.get(key)).get("requester_metadata") for key in ("litellm_metadata", "metadata")
    )
    named = next(filter(None, map(conversation_in, map(json_object, kept))), None)
    named = named or logged_tags(request).get(CONVERSATION) or request.get("litellm_session_id")
    return tagged({CONVERSATION: named} | current_tags())
